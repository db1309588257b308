//! The one way in which a file enters the store.

use std::fs::File;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::store::create_private_dir;
use crate::{Error, Result, Store};

impl Store {
    /// A file to fill, and then to give its name.
    pub fn new_file(&self) -> Result<NamedTempFile> {
        let scratch = self.scratch_dir()?;
        NamedTempFile::new_in(&scratch).map_err(Error::at(&scratch))
    }

    /// The file is whole and synced before it gets its name, and the name is synced before a row
    /// can refer to it.
    pub(crate) fn put_file(&self, file: NamedTempFile, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(&self.dir);
        create_private_dir(folder)?;
        let put = || {
            file.as_file().sync_all()?;
            file.persist(path)?;
            let mut folders = folder
                .ancestors()
                .take_while(|dir| dir.starts_with(&self.dir));
            folders.try_for_each(|dir| File::open(dir)?.sync_all())
        };
        put().map_err(Error::at(path))
    }
}
