export { type Db, getLoadablePath, load } from "./index.cjs";
export { default } from "./index.cjs";
