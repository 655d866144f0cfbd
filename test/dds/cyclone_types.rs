//! Cyclone's bytes and key hashes are the expected values.

use crate::peer::*;
use crate::types::*;
use petrel_dds::cdr::Format;
use petrel_dds::*;
use petrel_transport::isolated;

/// `force_md5` corrects Cyclone 0.10, which goes by a key's actual length and not its longest.
fn exchange<T: Example>(version: u8, force_md5: bool) {
    let (petrel, mut cyclone) = (Petrel::start(), Foreign::cyclone());
    let (format, representation) = match version {
        1 => (Format::XCDR1, Representation::XCDR1),
        _ => (Format::XCDR2, Representation::XCDR2),
    };
    let (topic, qos) = (
        Topic::of::<T>("any").unwrap(),
        Qos { representations: vec![representation], ..keep_all() },
    );
    let reader = petrel.reader::<T>("out", keep_all());
    let writers = [ByteOrder::Little, ByteOrder::Big].map(|byte_order| {
        petrel.writer::<T>("in", WriterConfig { byte_order, ..qos.clone().into() })
    });
    for endpoint in ["writer {} out", "reader {} in", "reader {} in"] {
        cyclone.ask(format!("{} xcdr {version}", endpoint.replace("{}", topic.type_name())));
    }
    for what in ["0 matched 1", "1 matched 2", "2 matched 2"] {
        cyclone.ask(format!("await {what}"));
    }
    await_matches(reader.endpoint(), 1);
    writers.iter().for_each(|writer| await_matches(writer.endpoint(), 2));

    let expect_data = |value: &T| {
        let (sample, bytes) = next_with_bytes(&reader);
        assert_eq!(sample.data(), Some(value));
        assert_eq!(value.to_bytes(format).unwrap(), bytes);
    };
    let expect_end = |value: &T, state| {
        let (sample, instance) = (next(&reader), topic.instance(value).unwrap());
        assert_eq!((sample.data(), sample.info.instance_state), (None, state));
        assert_eq!(sample.info.instance, instance);
        assert_eq!(topic.instance(sample.key().unwrap()).unwrap(), instance);
    };
    let ends = [("dispose", InstanceState::Disposed), ("unregister", InstanceState::NoWriters)];
    for (key, (how, state)) in (1..).zip(ends) {
        cyclone.ask(format!("write 0 {key} 10"));
        expect_data(&T::example(key, 10));
        cyclone.ask(format!("{how} 0 {key} 0"));
        expect_end(&T::example(key, 0), state);
    }
    // Cyclone decodes each into a C value, and sends that back.
    let values = [T::example(3, 20), T::example(4, 20), T::example(5, 20), T::example(6, 20)];
    for (writer, value) in writers.iter().cycle().zip(&values) {
        writer.write(value).unwrap();
        assert_eq!(cyclone.ask("relay 1 0"), "write");
        expect_data(value);
        let hash = cyclone.ask(format!("hash 2 {}", u8::from(force_md5)));
        assert_eq!(hex(topic.instance(value).unwrap()), hash);
    }
    for (index, (writer, value)) in writers.iter().cycle().zip(&values).enumerate() {
        let (how, state) = ends[index / 2];
        [TypedWriter::dispose, TypedWriter::unregister][index / 2](writer, value).unwrap();
        assert_eq!(cyclone.ask("relay 1 0"), how);
        expect_end(value, state);
    }
}

macro_rules! exchanges {
    ($($name:ident: $ty:ty, $version:literal, $force_md5:literal;)*) => {$(
        #[test]
        fn $name() {
            isolated!();
            exchange::<$ty>($version, $force_md5);
        }
    )*};
}

exchanges! {
    a_final_type_in_xcdr1: Classic, 1, false;
    a_final_type_in_xcdr2: Classic, 2, false;
    a_final_type_with_optional_and_evolving_members: Rigid, 2, false;
    an_appendable_type: Growing, 2, false;
    a_mutable_type: Loose, 2, false;
    long_nested_keys_out_of_order: Tenant, 2, false;
    a_string_key: Shape, 2, true;
}

#[test]
fn a_representation_that_the_reader_lacks_is_incompatible_both_ways() {
    isolated!();
    let (petrel, mut cyclone) = (Petrel::start(), Foreign::cyclone());
    let xcdr2 = || Qos { representations: vec![Representation::XCDR2], ..keep_all() };
    let (writer, reader) =
        (petrel.writer::<Classic>("in", xcdr2()), petrel.reader::<Classic>("out", xcdr2()));
    cyclone.ask("reader test::Classic in xcdr 1");
    cyclone.ask("writer test::Classic out xcdr 1");
    for endpoint in [writer.endpoint(), reader.endpoint()] {
        let refusals = await_counts(endpoint, Status::IncompatibleQos, |counts| counts.total > 0);
        assert_eq!(refusals.last_policy, Some(Policy::Representation));
    }
    // Cyclone 0.10 has its own number for the policy.
    cyclone.ask("await 0 refused-policy 25");
}

#[test]
fn another_type_on_the_topic_is_inconsistent() {
    isolated!();
    let (petrel, mut cyclone) = (Petrel::start(), Foreign::cyclone());
    let reader = petrel.reader::<Shape>("out", keep_all());
    cyclone.ask("writer test::Tenant out");
    await_counts(reader.endpoint(), Status::IncompatibleType, |counts| counts.total == 1);
    assert_eq!(reader.endpoint().matched_count().unwrap(), 0);
}

#[test]
fn a_content_filter_reads_cyclones_mutable_samples() {
    isolated!();
    let (petrel, mut cyclone) = (Petrel::start(), Foreign::cyclone());
    let expression = "doubles[1] > 5 AND grade.reason = 'why' AND hue = GREEN".into();
    let filter = Some(ContentFilter { expression, parameters: Vec::new() });
    let reader = petrel.reader::<Loose>("out", ReaderConfig { filter, ..keep_all().into() });
    cyclone.ask("writer test::Loose out");
    await_matches(reader.endpoint(), 1);
    for command in ["await 0 matched 1", "write 0 1 5", "write 0 1 6"] {
        cyclone.ask(command);
    }
    assert_eq!(next(&reader).into_data(), Some(Loose::example(1, 6)));
}
