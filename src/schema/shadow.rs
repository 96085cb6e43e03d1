//! The tables in which virtual tables keep their data.
//!
//! Each module has its own suffixes, and uses some only with certain options. So `docs_chunks` beside the FTS5 table
//! `docs` is the application's, and so is `docs_content` where `docs` has `content=`.

use crate::db::{Db, NO_PARAMS, quote};
use crate::error::Result;
use crate::syntax::definition::Module;

/// Each is followed by the column's number, as in `v_vector_chunks00`.
const VEC0_PER_COLUMN: &str = "vector_chunks metadatachunks metadatatext vectors rescore_chunks rescore_vectors \
    diskann_nodes diskann_buffer ivf_centroids ivf_cells ivf_rowid_map ivf_vectors";

pub fn names(db: &Db, schema: &str, modules: &[(String, Module)]) -> Result<Vec<String>> {
    let mut names: Vec<String> = modules.iter().flat_map(|(table, module)| of(table, module)).collect();
    if modules.iter().any(|(_, module)| !module.is_known()) {
        // SQLite knows from 3.37 on, for a module that is loaded.
        let listed = db.all(&format!("PRAGMA {}.table_list", quote::name(schema)), NO_PARAMS)?;
        let is_of_unknown = |name: &String| {
            name.rsplit_once('_')
                .is_some_and(|(owner, _)| modules.iter().any(|(table, module)| table == owner && !module.is_known()))
        };
        names.extend(
            listed.iter().filter(|row| row.string(2) == "shadow").map(|row| row.string(1)).filter(is_of_unknown),
        );
    }
    Ok(names)
}

pub fn of(table: &str, module: &Module) -> Vec<String> {
    let keeps_content = module.option("content").is_none() || module.option("contentless_unindexed") == Some("1");
    let fixed: &[(&str, bool)] = match module.name.as_str() {
        "fts5" => &[
            ("data", true),
            ("idx", true),
            ("config", true),
            ("content", keeps_content),
            ("docsize", module.option("columnsize") != Some("0")),
        ],
        "fts4" => &[
            ("segments", true),
            ("segdir", true),
            ("stat", true),
            ("content", keeps_content),
            ("docsize", module.option("matchinfo").is_none()),
        ],
        "fts3" => &[("segments", true), ("segdir", true), ("stat", true), ("content", true)],
        "rtree" | "rtree_i32" | "geopoly" => &[("node", true), ("parent", true), ("rowid", true)],
        "vec0" => &[("info", true), ("chunks", true), ("rowids", true), ("auxiliary", true)],
        _ => &[],
    };
    let mut names: Vec<String> =
        fixed.iter().filter(|(_, is_used)| *is_used).map(|(suffix, _)| format!("{table}_{suffix}")).collect();
    if module.name == "vec0" {
        for column in 0..module.arguments.len() {
            names.extend(VEC0_PER_COLUMN.split_whitespace().map(|stem| format!("{table}_{stem}{column:02}")));
        }
    }
    names
}

/// True for SQLite's own modules that only show what other tables hold.
pub fn stores_nothing(module: &Module) -> bool {
    matches!(module.name.as_str(), "fts5vocab" | "fts4aux" | "fts3tokenize" | "dbstat")
}
