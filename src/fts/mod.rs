//! All that we know of full-text indexes: which belong to a table, what each should hold, how its entries are read and
//! written, whether it is in step, and the triggers that keep it so.

mod comparison;
mod discover;
mod entries;
mod health;
mod index;
pub mod keys;
mod locale;
pub mod space;
mod tokenizer;
pub mod triggers;
pub mod upkeep;

pub use self::discover::{feeds, ignore_advice, indexes_of, named};
pub use self::entries::Entries;
pub use self::health::{Expectation, Health};
pub use self::index::{SearchIndex, Storage};
