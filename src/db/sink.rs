//! Lets running SQL hand values to Rust, through the function `tidy_internal_row(token, …)`.
//!
//! Scans use it because passing a row as arguments costs a fraction of stepping to it and fetching each column.
//! A batch's working triggers use it to report the rows that the host's triggers change. Without the random token of
//! a sink that is open on this thread, the function does nothing.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use rusqlite::types::ValueRef;

use super::{Db, quote};
use crate::error::Result;

pub const FUNCTION: &str = "tidy_internal_row";
/// Below the 100 arguments that the most frugal build allows.
pub const MOST_VALUES: usize = 90;

type Receiver<'a> = dyn FnMut(&[ValueRef]) + 'a;

thread_local! {
    static OPEN: Cell<Option<(i64, *mut Receiver<'static>)>> = const { Cell::new(None) };
}

struct Restore(Option<(i64, *mut Receiver<'static>)>);

impl Drop for Restore {
    fn drop(&mut self) {
        OPEN.set(self.0);
    }
}

pub fn new_token() -> i64 {
    (RandomState::new().hash_one(0) >> 1) as i64
}

/// While `work` runs, calls of the function with this token reach `receiver`.
pub fn listen<T>(token: i64, receiver: &mut Receiver, work: impl FnOnce() -> T) -> T {
    // SAFETY: only the lifetime changes, and `Restore` withdraws the pointer before the borrow ends.
    let receiver = unsafe { std::mem::transmute::<*mut Receiver, *mut Receiver<'static>>(receiver) };
    let _restore = Restore(OPEN.replace(Some((token, receiver))));
    work()
}

/// The body of the SQL function.
#[inline]
pub fn deliver(arguments: &[ValueRef]) {
    let open = Restore(OPEN.take());
    if let (Some((token, receiver)), [ValueRef::Integer(given), values @ ..]) = (open.0, arguments)
        && token == *given
    {
        // SAFETY: `listen` is still on the stack, and taking the pointer out of `OPEN` rules out a second borrow.
        unsafe { (*receiver)(values) }
    }
}

impl Db {
    /// Visits `SELECT <columns> FROM <table> WHERE <condition>`, in no promised order.
    pub fn scan<'v>(
        &self,
        columns: &[String],
        table: &str,
        condition: &str,
        params: impl IntoIterator<Item = ValueRef<'v>>,
        mut visit: impl FnMut(&[ValueRef]) -> Result<()>,
    ) -> Result<()> {
        let list = quote::join(columns, ", ");
        if columns.len() > MOST_VALUES {
            return self.prepare(&format!("SELECT {list} FROM {table} WHERE {condition}"))?.each(params, visit);
        }
        thread_local!(static TOKEN: i64 = new_token());
        let token = TOKEN.with(|token| *token);
        let (mut outcome, mut count) = (Ok(()), 0);
        let mut receive = |values: &[ValueRef]| {
            if outcome.is_ok() {
                count += 1;
                outcome = self.gauge.add_row(count, values).and_then(|()| visit(values));
            }
        };
        // As an aggregate's argument the call is made once for each row that passes the condition.
        let sql = format!("SELECT count({FUNCTION}({token}, {list})) FROM {table} WHERE {condition}");
        listen(token, &mut receive, || self.first(&sql, params))?;
        outcome
    }
}
