//! What `rewrite.py` puts in place of each sort and each walk in a Rust linker.
//!
//! Items tie if the first thing that the sort compares is equal. `builds.py` writes into `SETTING`
//! either a file to log to, or the one site that is to leave its ties to chance.
#![feature(specialization)]
#![allow(incomplete_features)]

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt::{self, Debug, Write as _};
use std::hash::{BuildHasher, RandomState};
use std::io::Write as _;
use std::sync::{LazyLock, Mutex};

/// rayon sorts a shorter slice on one thread.
const PARALLEL_FROM: usize = 2001;
/// In place of a count of ties: the container only shares its name with one that has no order.
const ORDERED: isize = -1;

static SETTING: [u8; 512] = {
    let mut bytes = [0; 512];
    let (marker, _) = bytes.split_at_mut(13);
    marker.copy_from_slice(b"TIES-SETTING=");
    bytes
};

static WISH: LazyLock<String> = LazyLock::new(|| {
    let bytes = unsafe { std::ptr::read_volatile(&SETTING) };
    String::from_utf8_lossy(&bytes[13..]).trim_end_matches('\0').to_owned()
});

thread_local! {
    /// While ties are looked for: whether the comparator's first comparison found equals.
    static FIRST: Cell<Option<Option<bool>>> = const { Cell::new(None) };
}

fn log(site: &'static str, size: usize, tied: isize) {
    static LARGEST: Mutex<BTreeMap<(&str, bool), usize>> = Mutex::new(BTreeMap::new());
    let Some(path) = WISH.strip_prefix("log ") else { return };
    let mut largest = LARGEST.lock().unwrap();
    if largest.get(&(site, tied > 0)).is_none_or(|&before| size > before) {
        largest.insert((site, tied > 0), size);
        let mut file = std::fs::File::options().append(true).open(path).unwrap();
        file.write_all(format!("{site} {size} {tied}\n").as_bytes()).unwrap();
    }
}

fn is_broken(site: &str) -> bool {
    WISH.strip_prefix("break ") == Some(site)
}

fn shuffle<T>(items: &mut [T]) {
    let chance = RandomState::new();
    for at in 1..items.len() {
        items.swap(at, chance.hash_one(at) as usize % (at + 1));
    }
}

/// Takes a value's `Debug` text up to the end of its first field.
#[derive(Default)]
struct FirstField {
    text: String,
    depth: i32,
}

impl fmt::Write for FirstField {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let is_sequence = self.text.is_empty() && piece.starts_with(['[', '"']);
        if is_sequence || (piece == ", " && self.depth == 1) {
            return Err(fmt::Error);
        }
        match piece {
            "(" | "[" | " { " => self.depth += 1,
            ")" | "]" | " }" => self.depth -= 1,
            "Some" if self.text.is_empty() => self.depth -= 1,
            _ => {}
        }
        self.text.push_str(piece);
        Ok(())
    }
}

trait Fields {
    fn first_field(&self) -> String;
}

impl<T: ?Sized> Fields for T {
    default fn first_field(&self) -> String {
        String::new()
    }
}

impl<T: Debug + ?Sized> Fields for T {
    fn first_field(&self) -> String {
        let mut field = FirstField::default();
        let has_more = write!(field, "{self:?}").is_err();
        if has_more { field.text } else { String::new() }
    }
}

trait Key {
    fn starts_like(&self, other: &Self) -> bool;
}

impl<T: Ord + ?Sized> Key for T {
    default fn starts_like(&self, other: &Self) -> bool {
        let field = self.first_field();
        self.cmp(other).is_eq() || (!field.is_empty() && field == other.first_field())
    }
}

macro_rules! tuple_keys {
    ($(($($rest:ident)*))*) => {$(
        impl<A: Ord, $($rest: Ord),*> Key for (A, $($rest),*) {
            fn starts_like(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }
    )*};
}
tuple_keys!((B) (B C) (B C D) (B C D E) (B C D E F));

pub trait Compare: Ord {
    fn ties_cmp(&self, other: &Self) -> Ordering {
        if FIRST.get() == Some(None) {
            FIRST.set(Some(Some(self.starts_like(other))));
        }
        self.cmp(other)
    }
}

impl<T: Ord + ?Sized> Compare for T {}

fn differ_in_bytes<T>(a: &T, b: &T) -> bool {
    let bytes = |item| unsafe { std::slice::from_raw_parts(item as *const u8, size_of::<T>()) };
    bytes(a as *const T) != bytes(b as *const T)
}

type Order<'a, T> = &'a mut dyn FnMut(&T, &T) -> Ordering;

fn sort<T>(items: &mut [T], site: Site, order: Order<T>, differ: fn(&T, &T) -> bool) {
    let (name, is_parallel) = site;
    items.sort_by(&mut *order);
    let breaks = is_broken(name) && (!is_parallel || items.len() >= PARALLEL_FROM);
    if !breaks && !WISH.starts_with("log ") {
        return;
    }
    let (mut start, mut tied) = (0, 0);
    for end in 1..=items.len() {
        if end < items.len() {
            FIRST.set(Some(None));
            let is_equal = order(&items[end - 1], &items[end]).is_eq();
            if FIRST.take().flatten().unwrap_or(is_equal) {
                tied += isize::from(differ(&items[end - 1], &items[end]));
                continue;
            }
        }
        if breaks {
            shuffle(&mut items[start..end]);
        }
        start = end;
    }
    log(name, items.len(), tied);
}

/// Its name, and whether it sorts in parallel.
type Site = (&'static str, bool);

pub trait Sorts<T> {
    fn ties_sort(&mut self, site: Site)
    where
        T: Ord;
    fn ties_sort_by(&mut self, site: Site, order: impl FnMut(&T, &T) -> Ordering);
    fn ties_sort_by_key<K: Ord>(&mut self, site: Site, mut key: impl FnMut(&T) -> K) {
        self.ties_sort_by(site, |a, b| key(a).ties_cmp(&key(b)));
    }
}

impl<T> Sorts<T> for [T] {
    fn ties_sort(&mut self, site: Site)
    where
        T: Ord,
    {
        sort(self, site, &mut T::ties_cmp, T::ne);
    }

    fn ties_sort_by(&mut self, site: Site, mut order: impl FnMut(&T, &T) -> Ordering) {
        sort(self, site, &mut order, differ_in_bytes);
    }
}

pub trait Walks: Iterator + Sized {
    /// Any two items of a container without an order tie.
    fn ties_walk(self, site: &'static str) -> std::vec::IntoIter<Self::Item> {
        let mut items: Vec<_> = self.collect();
        let path = std::any::type_name::<Self>().split('<').next().unwrap();
        if !["hash", "queue", "thread_local"].iter().any(|word| path.contains(word)) {
            log(site, 0, ORDERED);
        } else if is_broken(site) {
            shuffle(&mut items);
        } else {
            log(site, items.len(), items.len().saturating_sub(1) as isize);
        }
        items.into_iter()
    }

    fn ties_cmp_items(self, other: Self) -> Ordering
    where
        Self::Item: Ord,
    {
        self.cmp(other).ties_cmp(&Ordering::Equal)
    }

    fn ties_sorted(self, site: Site) -> std::vec::IntoIter<Self::Item>
    where
        Self::Item: Ord,
    {
        let mut items: Vec<_> = self.collect();
        items.ties_sort(site);
        items.into_iter()
    }

    fn ties_sorted_by_key<K: Ord>(
        self,
        site: Site,
        key: impl FnMut(&Self::Item) -> K,
    ) -> std::vec::IntoIter<Self::Item> {
        let mut items: Vec<_> = self.collect();
        items.ties_sort_by_key(site, key);
        items.into_iter()
    }
}

impl<I: Iterator> Walks for I {}
