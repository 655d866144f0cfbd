//! Messages in memory, laid out as a C compiler would, with every kind of container access.

use crate::reference::Value;
use fastrand::Rng;
use petrel_cdr::*;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::size_of;
use std::sync::Arc;

/// One container serves for each access. All zeros is an empty one.
#[derive(Clone, Copy)]
#[repr(C)]
struct Store {
    begin: *mut u8,
    len: usize,
    end: *mut u8,
}

const WORD: usize = size_of::<usize>();
/// Packed containers keep each byte xor this, so that reading one directly goes wrong.
const SCRAMBLE: u8 = 0x5a;
const IS_BOOL: *const c_void = 1 as _;

thread_local! {
    /// The memory of all messages.
    pub static BLOCKS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    /// How many more bytes containers may take.
    pub static BUDGET: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Zeros that last as long as the thread.
fn allocate(len: usize) -> *mut u8 {
    let mut block = vec![0; len];
    let start = block.as_mut_ptr();
    BLOCKS.with_borrow_mut(|blocks| blocks.push(block));
    start
}

fn store(at: *const c_void) -> Store {
    // SAFETY: the tests pass only the address of a container.
    unsafe { at.cast::<Store>().read_unaligned() }
}

fn bytes<'a>(start: *const u8, len: usize) -> &'a mut [u8] {
    match len {
        0 => &mut [],
        // SAFETY: the tests pass only ranges of live blocks, and use one slice at a time.
        _ => unsafe { std::slice::from_raw_parts_mut(start.cast_mut(), len) },
    }
}

extern "C" fn resize(_: *const c_void, at: *mut c_void, len: usize, size: usize) -> bool {
    let Some(left) = BUDGET.get().checked_sub(len * size) else { return false };
    BUDGET.set(left);
    let begin = allocate(len * size);
    let store = Store { begin, len, end: begin.wrapping_add(len * size) };
    // SAFETY: `at` is a container.
    unsafe { at.cast::<Store>().write_unaligned(store) };
    true
}

extern "C" fn assign(context: *const c_void, at: *mut c_void, from: *const u8, len: usize) -> bool {
    let done = resize(context, at, len, 1);
    for (target, byte) in bytes(store(at).begin, store(at).len).iter_mut().zip(bytes(from, len)) {
        *target = SCRAMBLE ^ if context == IS_BOOL { u8::from(*byte != 0) } else { *byte };
    }
    done
}

extern "C" fn export(_: *const c_void, at: *const c_void, target: *mut u8) {
    let Store { begin, len, .. } = store(at);
    for (target, byte) in bytes(target, len).iter_mut().zip(bytes(begin, len)) {
        *target = *byte ^ SCRAMBLE;
    }
}

unsafe extern "C" fn span(_: *const c_void, at: *const c_void, len: *mut usize) -> *const c_void {
    // SAFETY: the plan passes a place for the length.
    unsafe { len.write(store(at).len) };
    store(at).begin.cast()
}

pub fn counted() -> Container {
    Container {
        size: size_of::<Store>(),
        access: Access::Counted { data: 0, len: WORD },
        resize: Some(resize),
        assign: None,
        context: std::ptr::null(),
    }
}

fn container(rng: &mut Rng, element: &Type) -> Container {
    let access = match (rng.u8(..4), element) {
        (0, Type::Primitive(primitive)) if primitive.size() == 1 => {
            let context = if *primitive == Primitive::Bool { IS_BOOL } else { std::ptr::null() };
            let access = Access::Packed(span, export);
            return Container { access, resize: None, assign: Some(assign), context, ..counted() };
        }
        (1, _) => Access::Range { begin: 0, end: 2 * WORD },
        (2, _) => Access::Call(span),
        _ => counted().access,
    };
    Container { access, ..counted() }
}

/// The type and layout of a container's elements.
fn content(ty: &Type, layout: &Layout) -> (Type, Layout) {
    match (ty, layout) {
        (Type::String { .. }, _) => (Primitive::U8.into(), Layout::Primitive),
        (Type::WString { .. }, _) => (Primitive::U16.into(), Layout::Primitive),
        (Type::Array { element, .. }, Layout::Array(layout))
        | (Type::Sequence { element, .. }, Layout::Sequence(_, layout)) => {
            ((**element).clone(), (**layout).clone())
        }
        _ => unreachable!(),
    }
}

fn size(ty: &Type, layout: &Layout) -> usize {
    match (ty, layout) {
        (Type::Primitive(primitive), _) => primitive.size(),
        (Type::Array { element, len }, Layout::Array(layout)) => {
            *len as usize * size(element, layout)
        }
        (_, Layout::Struct(layout)) => layout.size,
        _ => size_of::<Store>(),
    }
}

fn align(ty: &Type) -> usize {
    match ty {
        Type::Primitive(primitive) => primitive.size(),
        Type::Array { element, .. } => align(element),
        Type::Struct(ty) => ty.members().iter().map(|member| align(&member.ty)).max().unwrap(),
        _ => WORD,
    }
}

fn layout_of(rng: &mut Rng, ty: &Type) -> Layout {
    match ty {
        Type::Primitive(_) => Layout::Primitive,
        Type::String { .. } => Layout::Text(container(rng, &Primitive::U8.into())),
        Type::WString { .. } => Layout::Text(container(rng, &Primitive::U16.into())),
        Type::Array { element, .. } => Layout::Array(layout_of(rng, element).into()),
        Type::Sequence { element, .. } => {
            Layout::Sequence(container(rng, element), layout_of(rng, element).into())
        }
        Type::Struct(inner) => {
            let mut end = 0usize;
            let members = inner.members().iter().map(|member| {
                let offset = end.next_multiple_of(align(&member.ty));
                let layout = layout_of(rng, &member.ty);
                end = offset + size(&member.ty, &layout);
                MemberLayout { offset, layout }
            });
            let members = members.collect();
            Layout::Struct(Arc::new(StructLayout {
                size: end.next_multiple_of(align(ty)),
                members,
            }))
        }
        _ => unreachable!(),
    }
}

fn put(ty: &Type, layout: &Layout, value: &Value, at: *mut u8) {
    match (ty, layout) {
        (Type::Primitive(kind), _) => bytes(at, kind.size()).copy_from_slice(value.raw()),
        (Type::Struct(ty), Layout::Struct(layout)) => {
            // Padding gets a mark that must never reach a sample.
            bytes(at, layout.size).fill(0xdd);
            for ((member, place), item) in
                ty.members().iter().zip(&layout.members).zip(value.items())
            {
                put(&member.ty, &place.layout, item, at.wrapping_add(place.offset));
            }
        }
        _ => {
            let (element, inner) = content(ty, layout);
            let (len, stride) = (value.items().len(), size(&element, &inner));
            let mut start = at;
            if !matches!(layout, Layout::Array(_)) {
                assert!(resize(std::ptr::null(), at.cast(), len, stride));
                start = store(at.cast()).begin;
            }
            for (index, item) in value.items().iter().enumerate() {
                put(&element, &inner, item, start.wrapping_add(index * stride));
            }
            if is_packed(layout) {
                bytes(start, len).iter_mut().for_each(|byte| *byte ^= SCRAMBLE);
            }
        }
    }
}

fn is_packed(layout: &Layout) -> bool {
    matches!(layout, Layout::Text(container) | Layout::Sequence(container, _)
        if matches!(container.access, Access::Packed(..)))
}

fn get(ty: &Type, layout: &Layout, at: *mut u8) -> Value {
    let (start, len) = match (ty, layout) {
        (Type::Primitive(kind), _) => return Value::Raw(bytes(at, kind.size()).into()),
        (Type::Struct(ty), Layout::Struct(layout)) => {
            let members = ty.members().iter().zip(&layout.members);
            let values =
                members.map(|(m, place)| get(&m.ty, &place.layout, at.wrapping_add(place.offset)));
            return Value::List(values.collect());
        }
        (Type::Array { len, .. }, _) => (at, *len as usize),
        _ => (store(at.cast()).begin, store(at.cast()).len),
    };
    if is_packed(layout) {
        return Value::List(
            bytes(start, len).iter().map(|byte| (byte ^ SCRAMBLE).into()).collect(),
        );
    }
    let (element, inner) = content(ty, layout);
    let stride = size(&element, &inner);
    Value::List(
        (0..len).map(|index| get(&element, &inner, start.wrapping_add(index * stride))).collect(),
    )
}

/// A plan and one message for it, which starts as zeros.
pub struct Message {
    pub plan: Plan,
    ty: Type,
    layout: Layout,
    start: *mut u8,
}

impl Message {
    /// `seed` chooses the kinds of container.
    pub fn new(ty: &Arc<StructType>, seed: u64) -> Self {
        let whole = Type::Struct(ty.clone());
        let layout = layout_of(&mut Rng::with_seed(seed), &whole);
        let Layout::Struct(inner) = &layout else { unreachable!() };
        let plan = Plan::compile(ty.clone(), inner.clone(), KeyEncoding::Standard).unwrap();
        Self { start: allocate(plan.native_size()), plan, ty: whole, layout }
    }

    pub fn set(&mut self, value: &Value) -> &mut Self {
        put(&self.ty, &self.layout, value, self.start);
        self
    }

    pub fn get(&self) -> Value {
        get(&self.ty, &self.layout, self.start)
    }

    pub fn memory(&mut self) -> &mut [u8] {
        bytes(self.start, self.plan.native_size())
    }

    pub fn size(&self) -> usize {
        // SAFETY: the message has the plan's layout.
        unsafe { self.plan.serialized_size(self.start.cast()) }
    }

    pub fn serialize_into(&self, buffer: &mut [u8]) -> Result<usize, Error> {
        // SAFETY: as for `size`.
        unsafe { self.plan.serialize(self.start.cast(), buffer) }
    }

    /// Also checks that the size is exact, that nothing beyond it is written, and that `validate`
    /// agrees.
    pub fn serialize(&self) -> Result<Vec<u8>, Error> {
        let size = self.size();
        let mut buffer = vec![0xee; size + 16];
        let result = self.serialize_into(&mut buffer[..size]);
        // SAFETY: as for `size`.
        assert_eq!(unsafe { self.plan.validate(self.start.cast()) }, result.clone().map(drop));
        assert_eq!(buffer.split_off(size), [0xee; 16]);
        assert_eq!(result?, size);
        Ok(buffer)
    }

    pub fn serialize_as(&self, format: Format) -> Vec<u8> {
        // SAFETY: as for `size`.
        let write =
            |to: &mut [u8]| unsafe { self.plan.serialize_as(format, self.start.cast(), to) };
        let mut buffer = vec![0xee; write(&mut []).unwrap()];
        write(&mut buffer).unwrap();
        buffer
    }

    pub fn deserialize(&mut self, sample: &[u8]) -> Result<Value, Error> {
        // SAFETY: as for `size`.
        unsafe { self.plan.deserialize(sample.into(), self.start.cast()) }?;
        Ok(self.get())
    }
}
