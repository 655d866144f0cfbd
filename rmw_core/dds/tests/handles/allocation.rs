use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;
use petrel_transport::testing::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn write_wait_take_and_loans_allocate_nothing_once_warm() {
    isolated!();
    let (home, topic) = (participant(), readings(false));
    let writer = writer(&home, &topic, Qos::default());
    let readers = [home, participant()]
        .map(|participant| (reader(&participant, &topic, Qos::default()), participant.wait_set()));
    await_matches(writer.endpoint(), 2);
    let receive = |take: &dyn Fn(&Reader)| {
        for (reader, wait_set) in &readers {
            let condition = Some(reader.endpoint().condition());
            let entry = WaitEntry { condition, mask: Status::DataAvailable.mask(), ready: 0 };
            assert_eq!(wait_set.wait(&mut [entry], Some(PATIENCE)).unwrap(), 1);
            take(reader);
        }
    };
    let allocations_in_a_batch = || {
        let before = ALLOCATOR.allocations();
        for id in 0..500 {
            write(&writer, id).unwrap();
            receive(&|reader| assert_eq!(try_take(reader).unwrap().0, id));
            let loan = writer.loan().unwrap();
            writer.write_loan(loan.message.as_ptr(), WriteOptions::default()).unwrap();
            receive(&|reader| {
                reader.return_loan(reader.take_loan().unwrap().unwrap().0.as_ptr()).unwrap();
            });
        }
        ALLOCATOR.allocations() - before
    };
    assert!(allocations_in_a_batch() > 0, "the count works");
    // Discovery may still be finishing on this thread, so warming up can take a few batches.
    let batches: Vec<_> = (0..5).map(|_| allocations_in_a_batch()).collect();
    assert!(batches.contains(&0), "{batches:?}");
}

#[test]
fn a_derived_keyed_type_allocates_nothing_once_warm() {
    isolated!();
    let (writer, reader) = crate::typed::pair(Qos::default());
    let (sent, mut taken) = (crate::typed::robot(&"x".repeat(300), 1), DdsType::default_value());
    let mut allocations_in_a_batch = || {
        let before = ALLOCATOR.allocations();
        for _ in 0..200 {
            writer.write(&sent).unwrap();
            await_status(reader.endpoint(), Status::DataAvailable);
            assert!(reader.take_into(&mut taken).unwrap().is_some() && taken == sent);
        }
        ALLOCATOR.allocations() - before
    };
    let batches: Vec<_> = (0..5).map(|_| allocations_in_a_batch()).collect();
    assert!(batches[0] > 0 && batches.contains(&0), "{batches:?}");
}
