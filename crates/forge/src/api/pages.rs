//! Reading a list page by page, and detecting when it is incomplete.

use std::collections::{BTreeMap, BTreeSet};

use belay_records::internal::control::ForgeKind;
use jiff::Timestamp;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::cache::CachedReply;
use super::{Api, Purpose, malformed, parse};
use crate::{Dated, Error, Listing, Result, Since};

const PAGE_LIMIT: usize = 100;
const GITHUB_PAGE_SIZE: usize = 100;
const GITEA_PAGE_SIZE: usize = 50;

pub struct List<'a> {
    pub path: &'a str,
    pub noun: &'a str,
    pub paging: Paging,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Paging {
    Plain,
    /// Each page is an object, with the items in this field.
    Within(&'static str),
    /// Gitea's count includes items that it does not show to this token.
    Overcounted,
}

#[derive(Deserialize)]
struct Identified {
    id: Option<i64>,
}

impl Api {
    /// Reads a whole list, or fails.
    pub fn list<T: DeserializeOwned>(&self, list: &List, since: Since) -> Result<Dated<Vec<T>>> {
        let Listing { items, at, gap } = self.listing(list, since);
        gap.map_or(Ok(Dated { value: items, at }), Err)
    }

    /// Reads as much of a list as it can.
    pub fn listing<T: DeserializeOwned>(&self, list: &List, since: Since) -> Listing<T> {
        let mut listing = Listing {
            items: Vec::new(),
            at: Timestamp::now(),
            gap: None,
        };
        if let Err(error) = self.read_pages(list, since, &mut listing) {
            listing.gap = Some(error);
        }
        listing
    }

    fn read_pages<T: DeserializeOwned>(
        &self,
        list: &List,
        mut since: Since,
        listing: &mut Listing<T>,
    ) -> Result<()> {
        let purpose = Purpose::read(list.noun);
        let mut url = self.page_url(list, 1)?;
        let mut seen_ids = BTreeSet::new();
        let mut count = 0;
        let mut total = None;
        for number in 1..=PAGE_LIMIT {
            let page =
                self.fetch(&url, since, purpose, |_, _| false)
                    .map_err(|error| match error {
                        // Else a list that broke off would pass for one that does not exist.
                        Error::NotFound(_) if number > 1 => broken(list, "lacks a page"),
                        error => error,
                    })?;
            listing.at = listing.at.min(page.confirmed);
            // Items may have moved between a page and one that is older than it.
            since = since.max(Since(page.confirmed));

            let items = items_of(&page, list)?;
            let count_before = count;
            for item in &items {
                let item = item.get().as_bytes();
                let id = parse::<Identified>(item, purpose)?.id;
                if id.is_none_or(|id| seen_ids.insert(id)) {
                    count += 1;
                    match parse(item, purpose) {
                        Ok(item) => listing.items.push(item),
                        Err(error) => listing.gap = Some(error),
                    }
                }
            }
            if number > 1 && page.total != total {
                listing.gap = Some(broken(list, "changed while it was read"));
            }
            total = page.total;

            let has_more = match self.endpoint.kind {
                // A full last page keeps its ETag when a page is added after it.
                ForgeKind::Github => items.len() >= GITHUB_PAGE_SIZE,
                // Some of its lists have a count and no link.
                ForgeKind::Gitea => {
                    count > count_before && total.is_some_and(|total| count < total)
                }
            };
            url = match (&page.next, self.endpoint.kind) {
                (Some(next), ForgeKind::Github) => (url.join(next).ok())
                    .filter(|next| self.transport.is_own(next))
                    .ok_or_else(|| broken(list, "goes on at another host"))?,
                // Gitea links to the address in its settings, which need not be this one.
                (next, _) if next.is_some() || has_more => self.page_url(list, number + 1)?,
                _ if list.paging != Paging::Overcounted
                    && total.is_some_and(|total| total != count) =>
                {
                    return Err(broken(list, "is not as long as it says"));
                }
                _ => return Ok(()),
            };
        }
        Err(broken(list, &format!("has over {PAGE_LIMIT} pages")))
    }

    fn page_url(&self, list: &List, number: usize) -> Result<Url> {
        let (parameter, size) = match self.endpoint.kind {
            ForgeKind::Github => ("per_page", GITHUB_PAGE_SIZE),
            ForgeKind::Gitea => ("limit", GITEA_PAGE_SIZE),
        };
        let mut url = self.url(list.path)?;
        url.query_pairs_mut()
            .append_pair(parameter, &size.to_string())
            .append_pair("page", &number.to_string());
        Ok(url)
    }
}

fn items_of<'a>(page: &'a CachedReply, list: &List) -> Result<Vec<&'a RawValue>> {
    let mut json = page.body.get();
    let malformed = || malformed(Purpose::read(list.noun));
    if let Paging::Within(field) = list.paging {
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(json).map_err(|_| malformed())?;
        json = fields.get(field).ok_or_else(malformed)?.get();
    }
    // Gitea writes some empty lists as `null`.
    let items: Option<_> = serde_json::from_str(json).map_err(|_| malformed())?;
    Ok(items.unwrap_or_default())
}

fn broken(list: &List, how: &str) -> Error {
    Error::Incomplete(format!("the {} {how}", list.noun))
}
