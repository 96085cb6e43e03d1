//! The SQL functions. A connection loads each model when it first needs it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};

use crate::models::{EMBEDDER, Embedder, Inference, REASONER, Reasoner};
use crate::{Result, files, judge};

/// Far more than either model reads.
const MOST_BYTES: usize = 16_384;
const MOST_VECTORS_KEPT: usize = 20_000;

#[derive(Default)]
struct Session {
    folder: Option<PathBuf>,
    embedder: Option<Embedder>,
    reasoner: Option<Reasoner>,
    /// A text is judged against several others.
    vectors: HashMap<String, Arc<[f32]>>,
    /// The texts that were passed over for their language.
    unread: HashSet<String>,
}

type Function = fn(&mut Session, &[String]) -> Result<Value>;

pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    let session = Arc::new(Mutex::new(Session::default()));
    let functions: [(&str, i32, Function); 5] = [
        ("tidy_embed", 1, embed),
        ("tidy_judge", 2, judge),
        ("tidy_inference", 2, inference),
        ("tidy_models", 1, choose_models),
        ("tidy_unread", 0, |session, _| Ok(Value::Integer(session.unread.len() as i64))),
    ];
    for (name, arguments, function) in functions {
        let session = Arc::clone(&session);
        // They read files, so a stranger's schema may not call them.
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
        connection.create_scalar_function(name, arguments, flags, move |call| {
            let Some(texts) = texts(call) else { return Ok(Value::Null) };
            function(&mut session.lock().unwrap_or_else(PoisonError::into_inner), &texts)
                .map_err(|cause| rusqlite::Error::UserFunctionError(format!("{name}: {cause}").into()))
        })?;
    }
    Ok(())
}

/// `None` if an argument is NULL.
fn texts(call: &Context) -> Option<Vec<String>> {
    let text = |at| match call.get_raw(at) {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    };
    (0..call.len()).map(text).collect()
}

fn loaded<'m, M>(
    slot: &'m mut Option<M>,
    folder: Option<&Path>,
    name: &str,
    load: fn(&Path) -> Result<M>,
) -> Result<&'m M> {
    let model = match slot.take() {
        Some(model) => model,
        None => {
            let place = files::locate(folder.unwrap_or(&files::hub_cache()), name)?;
            load(&place).map_err(|cause| format!("cannot load {} ({cause}); fetch {name} again", place.display()))?
        }
    };
    Ok(slot.insert(model))
}

impl Session {
    fn reads(&mut self, text: &str) -> bool {
        let is_english = judge::is_english(text);
        if !is_english && text.contains(char::is_alphabetic) {
            self.unread.insert(text.to_owned());
        }
        is_english
    }

    fn vector(&mut self, text: &str) -> Result<Arc<[f32]>> {
        let text = &text[..text.floor_char_boundary(MOST_BYTES)];
        if let Some(known) = self.vectors.get(text) {
            return Ok(Arc::clone(known));
        }
        let vector = loaded(&mut self.embedder, self.folder.as_deref(), EMBEDDER, Embedder::load)?.embed(text)?;
        if self.vectors.len() >= MOST_VECTORS_KEPT {
            self.vectors.clear();
        }
        Ok(Arc::clone(self.vectors.entry(text.to_owned()).or_insert(vector.into())))
    }

    fn infer(&mut self, texts: &[String]) -> Result<Option<[Inference; 2]>> {
        if texts.iter().any(|text| text.len() > MOST_BYTES) {
            return Ok(None);
        }
        loaded(&mut self.reasoner, self.folder.as_deref(), REASONER, Reasoner::load)?.both_ways(&texts[0], &texts[1])
    }
}

fn embed(session: &mut Session, texts: &[String]) -> Result<Value> {
    if !session.reads(&texts[0]) {
        return Ok(Value::Null);
    }
    Ok(Value::Blob(session.vector(&texts[0])?.iter().flat_map(|value| value.to_le_bytes()).collect()))
}

fn judge(session: &mut Session, texts: &[String]) -> Result<Value> {
    if [&texts[0], &texts[1]].map(|text| session.reads(text)) != [true; 2] {
        return Ok(Value::Null);
    }
    let (older, newer) = (session.vector(&texts[0])?, session.vector(&texts[1])?);
    let cosine = older.iter().zip(&*newer).map(|(a, b)| a * b).sum();
    Ok(judge::verdict(&texts[0], &texts[1], cosine, || session.infer(texts))?.map(str::to_owned).into())
}

fn inference(session: &mut Session, texts: &[String]) -> Result<Value> {
    Ok(session.infer(texts)?.map(|both| serde_json::to_string(&both)).transpose()?.into())
}

/// The empty text is the hub's cache.
fn choose_models(session: &mut Session, texts: &[String]) -> Result<Value> {
    let folder = if texts[0].is_empty() { files::hub_cache() } else { std::path::absolute(&texts[0])? };
    for model in [EMBEDDER, REASONER] {
        files::locate(&folder, model)?;
    }
    *session = Session { folder: Some(folder), ..Session::default() };
    Ok(Value::Null)
}
