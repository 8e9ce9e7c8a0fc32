//! The objects behind handles. A handle is a number that is never given out twice, so a dead one is always caught.

use super::engine::Engine;
use super::entry::{Fault, Outcome};
use super::ze::*;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::any::{Any, type_name};
use std::collections::BTreeMap;

static STATE: Mutex<State> =
    Mutex::new(State { objects: BTreeMap::new(), addresses: BTreeMap::new(), engine: Engine::new(), last: 0x1000 });

/// Notified when a command is appended or ends, and when the host begins to wait.
pub static CHANGED: Condvar = Condvar::new();

pub fn lock() -> MutexGuard<'static, State> {
    STATE.lock()
}

/// Names an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(usize);

impl Id {
    pub fn handle<T>(self) -> *mut T {
        std::ptr::without_provenance_mut(self.0)
    }
}

impl<T> From<*mut T> for Id {
    fn from(handle: *mut T) -> Self {
        Self(handle.addr())
    }
}

struct Entry {
    object: Box<dyn Any + Send>,
    kind: &'static str,
    parent: Option<Id>,
    children: usize,
    /// How many commands that have not ended refer to it.
    uses: usize,
}

pub struct State {
    objects: BTreeMap<Id, Entry>,
    /// The allocations, by the address that the program knows.
    pub addresses: BTreeMap<usize, Id>,
    pub engine: Engine,
    last: usize,
}

fn kind<T>() -> &'static str {
    type_name::<T>().rsplit("::").next().unwrap_or_default()
}

impl State {
    /// Adds an object, which must be destroyed before its `parent`.
    pub fn create<T: Any + Send>(&mut self, parent: Option<Id>, object: T) -> Id {
        self.last += 0x10;
        parent.inspect(|parent| self.entry(*parent).children += 1);
        let entry = Entry { object: Box::new(object), kind: kind::<T>(), parent, children: 0, uses: 0 };
        self.objects.insert(Id(self.last), entry);
        Id(self.last)
    }

    pub fn get<T: Any>(&mut self, id: impl Into<Id>) -> Outcome<&mut T> {
        let dead = || Fault::Violation(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, format!("not a live {}", kind::<T>()));
        self.objects.get_mut(&id.into()).and_then(|entry| entry.object.downcast_mut()).ok_or_else(dead)
    }

    /// Like [`State::get`], for an object that must belong to the same context as `other`.
    pub fn get_beside<T: Any>(&mut self, id: impl Into<Id>, other: Id) -> Outcome<&mut T> {
        let id = id.into();
        self.get::<T>(id)?;
        let same = self.root(id) == self.root(other);
        require!(same, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the {} belongs to another context", kind::<T>());
        self.get(id)
    }

    pub fn destroy<T: Any>(&mut self, id: impl Into<Id>) -> Outcome<T> {
        let id = id.into();
        self.get::<T>(id)?;
        self.require_idle(id)?;
        let children = self.entry(id).children;
        let is_child = |parent| parent == Some(id);
        require!(children == 0, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "it leaks {}", self.census(is_child));
        let entry = self.objects.remove(&id).expect("it was just found");
        entry.parent.inspect(|parent| self.entry(*parent).children -= 1);
        Ok(*entry.object.downcast().expect("its type was just checked"))
    }

    pub fn require_idle(&mut self, id: Id) -> Outcome {
        let Entry { uses, kind, .. } = self.entry(id);
        require!(*uses == 0, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "a pending command still uses the {kind}");
        Ok(())
    }

    pub fn begin_use(&mut self, id: Id) {
        self.entry(id).uses += 1;
    }

    pub fn end_use(&mut self, id: Id) {
        self.entry(id).uses -= 1;
    }

    pub fn parent(&self, id: Id) -> Option<Id> {
        self.objects.get(&id)?.parent
    }

    pub fn live(&self) -> usize {
        self.objects.len()
    }

    /// How many objects of each kind have a parent that `counts`.
    pub fn census(&self, counts: impl Fn(Option<Id>) -> bool) -> String {
        let mut kinds = BTreeMap::<_, usize>::new();
        for entry in self.objects.values().filter(|entry| counts(entry.parent)) {
            *kinds.entry(entry.kind).or_default() += 1;
        }
        format!("{kinds:?}")
    }

    fn root(&self, id: Id) -> Id {
        self.parent(id).map_or(id, |parent| self.root(parent))
    }

    fn entry(&mut self, id: Id) -> &mut Entry {
        self.objects.get_mut(&id).expect("an object outlives its children and its uses")
    }
}
