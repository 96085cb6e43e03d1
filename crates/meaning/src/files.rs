//! Finds a model's files, and reads its weights.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

use crate::Result;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// Where Hugging Face's clients keep what they have fetched.
pub fn hub_cache() -> PathBuf {
    let set = |name| std::env::var_os(name).map(PathBuf::from);
    let caches = || set("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
    set("HF_HUB_CACHE").unwrap_or_else(|| set("HF_HOME").unwrap_or_else(|| caches().join("huggingface")).join("hub"))
}

/// The folder of the model `owner/name`, inside a plain folder of models or a cache of the hub.
pub fn locate(models: &Path, model: &str) -> Result<PathBuf> {
    let name = model.rsplit('/').next().unwrap_or(model);
    let cached = models.join(format!("models--{}", model.replace('/', "--")));
    let revision = fs::read_to_string(cached.join("refs/main")).unwrap_or_default();
    let places = [models.join(name), models.join(model), cached.join("snapshots").join(revision.trim())];
    places.into_iter().find(|place| FILES.iter().all(|file| place.join(file).is_file())).ok_or_else(|| {
        let (files, place) = (FILES.join(" "), models.join(name));
        format!(
            "{} does not hold {model}; fetch it with: hf download {model} {files} --local-dir {place:?}",
            models.display()
        )
        .into()
    })
}

/// Mapped and not read, since most of a file is the vocabulary, of which few words are ever needed.
pub struct Weights {
    file: Mmap,
    start: usize,
    index: Metadata,
}

impl Weights {
    pub fn open(folder: &Path) -> Result<Self> {
        let file = File::open(folder.join("model.safetensors"))?;
        #[allow(unsafe_code)]
        // SAFETY: the map is only read, and the hub's clients replace a model's file and never write into it.
        let file = unsafe { Mmap::map(&file)? };
        let (header, index) = SafeTensors::read_metadata(&file)?;
        Ok(Self { file, start: size_of::<u64>() + header, index })
    }

    pub fn all(&self, name: &str) -> Result<Vec<f32>> {
        Ok(numbers(&self.file[self.place(name)?]))
    }

    pub fn row(&self, name: &str, row: usize, width: usize) -> Result<Vec<f32>> {
        let mut rows = self.file[self.place(name)?].chunks_exact(width * size_of::<f32>());
        Ok(numbers(rows.nth(row).ok_or_else(|| format!("{name} has no row {row}"))?))
    }

    fn place(&self, name: &str) -> Result<Range<usize>> {
        let tensor = self.index.info(name).filter(|tensor| tensor.dtype == Dtype::F32);
        let (from, to) = tensor.ok_or_else(|| format!("there are no float32 weights named {name}"))?.data_offsets;
        Ok(self.start + from..self.start + to)
    }
}

fn numbers(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
