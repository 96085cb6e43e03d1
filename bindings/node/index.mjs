export { Tidy, TidyError, getLoadablePath, load } from "./index.cjs";
export { default } from "./index.cjs";
