//! The conversions that `.gitattributes` and git's configuration ask for.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;

use belay_records::Digest;
use gix::attrs::StateRef;
use gix::filter::plumbing::driver::apply::Delay;
use gix::filter::plumbing::pipeline::CrlfRoundTripCheck;
use gix::filter::plumbing::pipeline::convert::to_worktree;
use gix::index::entry::{Flags, Mode};
use gix::worktree::stack::state::attributes::Source;

use crate::error::with_causes;
use crate::{Entry, Error, GitId, Objects, RepoPath, Result, Snapshot, Worktree};

pub(crate) const ATTRIBUTES_FILE: &str = ".gitattributes";

/// Resets the attributes at an inner repository's root, since the outer ones do not apply there.
const NO_CONVERSIONS: &[u8] = b"* !text !crlf !eol !filter !ident !working-tree-encoding\n";

/// The kind of conversion that git applies between a file and its blob.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Filter {
    /// At most line endings, an encoding or `$Id$`.
    BuiltIn,
    Lfs,
    /// A program from git's configuration.
    Program,
}

/// A digest of every setting that affects conversions, except the worktree's `.gitattributes`.
pub(crate) fn conversion_settings(worktree: &Worktree) -> Option<Digest> {
    let repo = worktree.repo.as_ref()?;
    let config = repo.config_snapshot();
    let mut settings = Vec::from(
        ["core.autocrlf", "core.eol"].map(|key| config.string(key).map(|value| value.to_vec())),
    );
    for section in config.sections_by_name("filter").into_iter().flatten() {
        settings.push(Some(section.to_bstring().into()));
    }
    let named = config.trusted_path("core.attributesFile").ok().flatten();
    let default = || gix::path::env::xdg_config("attributes", &mut |name| std::env::var_os(name));
    let files = [
        named.or_else(default),
        Some(repo.common_dir().join("info/attributes")),
    ];
    settings.extend(files.map(|path| std::fs::read(path.filter(|path| path.is_file())?).ok()));
    let digests = settings
        .iter()
        .map(|value| Digest::of(value.as_deref().unwrap_or_default()));
    Some(Digest::of(&Vec::from_iter(
        digests.flat_map(|digest| *digest.as_bytes()),
    )))
}

/// Converts between files and blobs as git would. Outside a repository it changes nothing.
pub(crate) struct Filters(Option<InRepository>);

struct InRepository {
    pipeline: gix::filter::plumbing::Pipeline,
    programs: Vec<bstr::BString>,
    attributes: gix::worktree::Stack,
    attribute_files: AttributeFiles,
}

#[derive(Default)]
struct AttributeFiles(HashMap<gix::ObjectId, Vec<u8>>);

impl gix::objs::Find for AttributeFiles {
    fn try_find<'a>(
        &self,
        id: &gix::oid,
        buffer: &'a mut Vec<u8>,
    ) -> gix::Result<Option<gix::objs::Data<'a>>> {
        Ok(self.0.get(id).map(|bytes| {
            buffer.clone_from(bytes);
            gix::objs::Data {
                kind: gix::objs::Kind::Blob,
                object_hash: id.kind(),
                data: buffer,
            }
        }))
    }
}

impl Filters {
    /// Builds the filters from the attributes that are on disk.
    pub fn on_disk(worktree: &Worktree) -> Result<Self> {
        let listing = gix::index::State::new(worktree.hash());
        let source = Source::WorktreeThenIdMapping;
        Self::new(worktree, &listing, source, AttributeFiles::default())
    }

    /// Builds the filters from the attributes that `snapshot` had for `paths`.
    pub fn of_snapshot<'p>(
        objects: &Objects<'_>,
        snapshot: &Snapshot,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<Self> {
        let folders: BTreeSet<_> = paths.into_iter().flat_map(RepoPath::folders).collect();
        let prefixes = folders.iter().map(|dir| [dir.as_bytes(), b"/"].concat());
        let hash = objects.worktree.hash();
        let mut listing = gix::index::State::new(hash);
        let mut files = AttributeFiles::default();
        for prefix in prefixes.chain([Vec::new()]) {
            let Some(path) = RepoPath::new([&prefix, ATTRIBUTES_FILE.as_bytes()].concat()) else {
                continue;
            };
            let mut bytes = Vec::new();
            if snapshot
                .expanded
                .contains(prefix.strip_suffix(b"/").unwrap_or_default())
            {
                bytes.extend(NO_CONVERSIONS);
            }
            if let Entry::File(file) = objects.entry(snapshot, &path)? {
                bytes.extend(objects.unfiltered(&path, &file)?);
            }
            if !bytes.is_empty()
                && let Some(GitId(id)) = GitId::of_blob(hash, &bytes)
            {
                let stat = Default::default();
                let flags = Flags::empty();
                listing.dangerously_push_entry(stat, id, flags, Mode::FILE, path.as_bstr());
                files.0.insert(id, bytes);
            }
        }
        listing.sort_entries();
        Self::new(objects.worktree, &listing, Source::IdMapping, files)
    }

    fn new(
        worktree: &Worktree,
        listing: &gix::index::State,
        source: Source,
        attribute_files: AttributeFiles,
    ) -> Result<Self> {
        let Some(repo) = &worktree.repo else {
            return Ok(Self(None));
        };
        let mut options = gix::filter::Pipeline::options(repo).map_err(Error::repository)?;
        // Belay keeps the raw bytes, so a conversion that loses some is no reason to stop.
        options.crlf_roundtrip_check = CrlfRoundTripCheck::Skip;
        let programs = options.drivers.iter().map(|d| d.name.clone()).collect();
        let context = repo.command_context().map_err(Error::repository)?;
        let attributes = repo.attributes_only(listing, source);
        Ok(Self(Some(InRepository {
            pipeline: gix::filter::plumbing::Pipeline::new(context, repo.object_hash(), options),
            programs,
            attributes: attributes.map_err(Error::repository)?.detach(),
            attribute_files,
        })))
    }

    pub fn filter(&mut self, path: &RepoPath) -> Result<Filter> {
        let Some(this) = self.0.as_mut().filter(|this| !this.programs.is_empty()) else {
            return Ok(Filter::BuiltIn);
        };
        let mut found = this.attributes.selected_attribute_matches(["filter"]);
        let at_path = this
            .attributes
            .at_entry(path.as_bstr(), None, &this.attribute_files);
        at_path
            .map_err(Error::repository)?
            .matching_attributes(&mut found);
        let name = found
            .iter_selected()
            .find_map(|found| match found.assignment.state {
                StateRef::Value(name) => {
                    this.programs.iter().find(|known| *known == name.as_bstr())
                }
                _ => None,
            });
        Ok(match name {
            None => Filter::BuiltIn,
            Some(name) if name == "lfs" => Filter::Lfs,
            Some(_) => Filter::Program,
        })
    }

    /// Converts a file to the blob that `git add` would store. `staged` supplies the blob in the
    /// index, whose line endings affect the result.
    pub fn clean(
        &mut self,
        path: &RepoPath,
        bytes: &[u8],
        staged: &dyn Fn() -> Option<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(this) = &mut self.0 else {
            return Ok(bytes.to_vec());
        };
        let at_path = this
            .attributes
            .at_entry(path.as_bstr(), None, &this.attribute_files);
        let at_path = at_path.map_err(Error::repository)?;
        let converted = this.pipeline.convert_to_git(
            bytes,
            path.as_path(),
            &mut |_, found| _ = at_path.matching_attributes(found),
            &mut |buffer| Ok(staged().map(|blob| *buffer = blob)),
        );
        read_converted(path, converted)
    }

    /// Converts a blob to the bytes that a checkout would write.
    pub fn smudge(&mut self, path: &RepoPath, blob: &[u8]) -> Result<Vec<u8>> {
        let Some(this) = &mut self.0 else {
            return Ok(blob.to_vec());
        };
        let at_path = this
            .attributes
            .at_entry(path.as_bstr(), None, &this.attribute_files);
        let at_path = at_path.map_err(Error::repository)?;
        let options = to_worktree::Options {
            can_delay: Delay::Forbid,
            unknown_encoding: to_worktree::UnknownEncoding::Fail,
        };
        let converted = this.pipeline.convert_to_worktree(
            blob,
            path.as_bstr(),
            &mut |_, found| _ = at_path.matching_attributes(found),
            options,
        );
        read_converted(path, converted)
    }
}

fn read_converted(path: &RepoPath, converted: gix::Result<impl Read>) -> Result<Vec<u8>> {
    let failed = |error: &dyn std::error::Error| {
        Error::Repository(format!(
            "the filter for {path} failed: {}",
            with_causes(error)
        ))
    };
    let mut bytes = Vec::new();
    let read = converted.map_err(|e| failed(&e))?.read_to_end(&mut bytes);
    read.map_err(|e| failed(&e))?;
    Ok(bytes)
}
