//! Adding a file to the store so that it survives a power cut.

use std::path::Path;

use belay_platform::Durability;
use tempfile::NamedTempFile;

use crate::store::create_private_dir;
use crate::{Error, Result, Store};

impl Store {
    /// Creates a temporary file in the scratch folder, to be filled and then moved into the store.
    pub fn new_file(&self) -> Result<NamedTempFile> {
        let scratch = self.scratch_dir()?;
        NamedTempFile::new_in(&scratch).map_err(Error::at(&scratch))
    }

    /// Moves `file` to `path`. The content is synced before the rename, and the name is synced
    /// before a row can refer to it.
    pub(crate) fn put_file(&self, file: NamedTempFile, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(&self.dir);
        create_private_dir(folder)?;
        belay_platform::publish_file(file, path, Durability::Synced).map_err(Error::at(path))?;
        // The folder may be new too.
        let above = folder
            .ancestors()
            .skip(1)
            .take_while(|dir| dir.starts_with(&self.dir));
        belay_platform::sync_paths(&Vec::from_iter(above.map(Path::to_owned)))
            .map_err(Error::at(path))
    }
}
