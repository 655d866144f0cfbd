//! Types and layouts that must be refused.

use crate::memory::counted;
use crate::reference::*;
use petrel_cdr::{Primitive::*, *};
use std::sync::Arc;

fn refusal(members: Vec<Member>) -> String {
    StructType::new("T", members).unwrap_err().to_string()
}

#[test]
fn an_impossible_type_is_refused() {
    assert_eq!(refusal(vec![]), "'T' has no members");
    assert_eq!(refusal(vec![Member::new("a", U8); 2]), "'a' names two members");
    let empty = Member::new("a", Type::from(U8).array(0));
    assert_eq!(refusal(vec![empty]), "'a' is an array of no elements");
}

#[test]
fn depth_and_breadth_are_limited() {
    let deep = (0..100).fold(Type::from(U8), |inner, _| nested([("a", inner)]));
    assert_eq!(refusal(vec![Member::new("a", deep)]), "'T' is nested more than 100 levels deep");
    let wide =
        (0..17).fold(Type::from(U8), |inner, _| nested([("a", inner.clone()), ("b", inner)]));
    let twice = vec![Member::new("a", wide.clone()), Member::new("b", wide)];
    assert_eq!(refusal(twice), "'T' has more than 262144 members in all");
}

#[test]
fn a_maximum_beyond_counting_is_no_maximum() {
    let huge = (0..3).fold(Type::from(U64), |inner, _| inner.sequence(Some(u32::MAX)));
    assert_eq!(structure([("a", huge)]).max_serialized_size(), None);
}

#[test]
fn a_layout_must_fit_its_type() {
    let refusal = |ty: Type, offset, layout| {
        let first = MemberLayout { offset: 0, layout: Layout::Primitive };
        let layout =
            StructLayout { size: 32, members: vec![first, MemberLayout { offset, layout }] };
        let ty = structure([("a", U32.into()), ("b", ty)]);
        Plan::compile(ty, Arc::new(layout), KeyEncoding::Standard).unwrap_err().to_string()
    };
    assert_eq!(refusal(U32.into(), 29, Layout::Primitive), "'b' reaches outside its struct");
    assert_eq!(refusal(U32.into(), 3, Layout::Primitive), "'b' overlaps another member");
    assert_eq!(
        refusal(STRING, 8, Layout::Primitive),
        "'b' has a layout that does not fit its type"
    );
    assert_eq!(
        refusal(STRING, 8, Layout::Text(Container { resize: None, ..counted() })),
        "'b' has no function that can fill its container"
    );
    assert_eq!(
        refusal(STRING, 8, Layout::Text(Container { size: 4, ..counted() })),
        "'b' has a container that is too small for its fields"
    );
}
