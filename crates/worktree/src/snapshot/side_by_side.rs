//! Walking two sorted lists at once, which costs less than looking each key up in the other.

use std::cmp::Ordering;

/// Yields each key of two sorted lists, with its value in `old` and in `new`.
pub(crate) fn side_by_side<K: Ord, V>(
    old: impl IntoIterator<Item = (K, V)>,
    new: impl IntoIterator<Item = (K, V)>,
) -> impl Iterator<Item = (K, Option<V>, Option<V>)> {
    let mut old = old.into_iter().peekable();
    let mut new = new.into_iter().peekable();
    std::iter::from_fn(move || {
        let order = match (old.peek(), new.peek()) {
            (Some((a, _)), Some((b, _))) => a.cmp(b),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let (old_key, old) = old.next_if(|_| order.is_le()).unzip();
        let (new_key, new) = new.next_if(|_| order.is_ge()).unzip();
        Some((old_key.or(new_key)?, old, new))
    })
}

/// Like `partition_point`, and quick when the point is soon after `from`.
pub(crate) fn gallop<T>(items: &[T], from: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let mut start = from.min(items.len());
    let mut width = 1;
    while items.get(start + width - 1).is_some_and(&is_before) {
        (start, width) = (start + width, width * 2);
    }
    start + items[start..items.len().min(start + width - 1)].partition_point(is_before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn galloping_finds_every_point_from_every_earlier_place() {
        let items = Vec::from_iter(0..40);
        for point in 0..=items.len() {
            assert!((0..=point).all(|from| gallop(&items, from, |item| *item < point) == point));
        }
    }
}
