//! cargo run memory.db

use rusqlite::Connection;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let db = Connection::open(std::env::args().nth(1).ok_or("name a database")?)?;
    sqlite_tidy::register(&db)?;
    let mut groups = db.prepare("SELECT n, text FROM dup_groups('events')")?;
    let mut rows = groups.query([])?;
    while let Some(row) = rows.next()? {
        println!("{} {}", row.get::<_, i64>(0)?, row.get::<_, String>(1)?);
    }
    Ok(())
}
