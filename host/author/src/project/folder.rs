//! A project's files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry, File};
use wit_parser::{Resolve, WorldId};

/// One WIT package of the interface.
pub struct WitPackage {
    pub name: &'static str,
    /// Below the repository's `wit/`, where the Rust SDK looks for it too.
    pub path: &'static str,
    pub text: &'static str,
}

macro_rules! packages {
    ($($name:literal: $path:literal,)*) => {
        &[$(WitPackage { name: $name, path: $path, text: include_str!(concat!("../../wit/", $path)) },)*]
    };
}

pub const INTERFACE: &[WitPackage] = packages! {
    "policy": "0.1.0/policy.wit",
    "placement": "placement-0.1.0/placement.wit",
    "ledger": "ledger-0.1.0/ledger.wit",
    "words": "words-0.1.0/words.wit",
    "run": "run-0.1.0/run.wit",
    "order": "order-0.1.0/order.wit",
};

pub struct Project {
    /// Absolute, so that it means the same to a tool that runs elsewhere.
    pub folder: PathBuf,
    pub name: String,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        let folder = folder.canonicalize().with_context(|| format!("cannot open {shown}"))?;
        ensure!(folder.is_dir(), "{shown} is a file; name the project's folder");
        let name = folder.file_name().unwrap_or("policy".as_ref()).to_string_lossy().into_owned();
        Ok(Self { folder, name })
    }

    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.folder.join(file)
    }

    /// Leaves an unchanged file alone, since compilers go by its time.
    pub fn write(&self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path(file);
        if fs::read(&path).is_ok_and(|present| present == content.as_ref()) {
            return Ok(());
        }
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Writes a file only where it is missing, so that a newer Apportion changes no project.
    pub fn vendor(&self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        if self.path(&file).exists() { Ok(()) } else { self.write(file, content) }
    }

    pub fn vendor_all(&self, files: &Dir<'_>, under: &str) -> Result<()> {
        files_in(files)
            .into_iter()
            .try_for_each(|(path, file)| self.vendor(Path::new(under).join(path), file.contents()))
    }

    /// Puts the interface where `wit/world.wit` finds it.
    pub fn vendor_interface(&self) -> Result<()> {
        INTERFACE.iter().try_for_each(|WitPackage { name, text, .. }| {
            self.vendor(format!("wit/deps/apportion-{name}/{name}.wit"), text)
        })
    }

    /// The one world in `wit/`.
    pub fn world(&self) -> Result<(Resolve, WorldId)> {
        let (mut resolve, folder) = (Resolve::default(), self.path("wit"));
        let world = (resolve.push_dir(&folder))
            .and_then(|(package, _)| resolve.select_world(&[package], None))
            .with_context(|| format!("cannot read the world in {}", folder.display()))?;
        Ok((resolve, world))
    }
}

/// Every file below `folder`, with its path from there.
pub fn files_in<'a>(folder: &'a Dir<'a>) -> Vec<(&'a Path, &'a File<'a>)> {
    let (mut files, mut unread) = (Vec::new(), vec![folder]);
    while let Some(next) = unread.pop() {
        for entry in next.entries() {
            match entry {
                DirEntry::Dir(inner) => unread.push(inner),
                DirEntry::File(file) => {
                    let path = file.path();
                    files.push((path.strip_prefix(folder.path()).unwrap_or(path), file));
                }
            }
        }
    }
    files
}
