use crate::fixture::*;
use petrel_dds::*;
use petrel_transport::isolated;

#[test]
fn a_lent_message_travels_without_its_trailing_padding() {
    isolated!();
    let (writer, reader) = pair(&readings(false), keep_last(2));
    for id in [4, 6] {
        let message = writer.loan().unwrap().message;
        // SAFETY: the loan is a reading.
        unsafe { message.cast::<Reading>().as_ptr().write(Reading { value: 3.0, id }) };
        writer.write_loan(message.as_ptr(), WriteOptions::default()).unwrap();
    }
    assert_eq!(take_bytes(&reader).0.len(), 4 + 12);
    await_status(reader.endpoint(), Status::DataAvailable);
    let (message, info) = reader.take_loan().unwrap().unwrap();
    // SAFETY: the loan is a reading.
    assert_eq!(unsafe { *message.cast::<Reading>().as_ptr() }, Reading { value: 3.0, id: 6 });
    assert_eq!(info.sequence, 2);
    assert!(matches!(writer.return_loan(message.as_ptr()), Err(Error::Invalid(_))));
    reader.return_loan(message.as_ptr()).unwrap();
    assert!(matches!(reader.return_loan(message.as_ptr()), Err(Error::Invalid(_))));
}

#[test]
fn memory_is_fresh_and_zero_unless_the_same_writer_lent_it_last() {
    isolated!();
    let participant = participant();
    let [one, other] = [(); 2].map(|()| writer(&participant, &readings(false), Qos::default()));
    let borrow = |writer: &Writer| {
        let Loan { message, is_fresh } = writer.loan().unwrap();
        // SAFETY: the loan is a reading.
        let id = std::mem::replace(&mut unsafe { message.cast::<Reading>().as_mut() }.id, 7);
        writer.return_loan(message.as_ptr()).unwrap();
        (is_fresh, id)
    };
    assert_eq!(borrow(&one), (true, 0));
    // The participant's own announcements share the pool, and may take the block in between.
    assert_eq!((0..100).map(|_| borrow(&one)).find(|loan| !loan.0), Some((false, 7)));
    assert_eq!(borrow(&other), (true, 0));
}

#[test]
fn a_type_with_a_sequence_is_not_lent() {
    isolated!();
    let (participant, topic) = (participant(), bounded());
    assert!(!topic.can_loan());
    let writer = writer(&participant, &topic, Qos::default());
    assert!(matches!(writer.loan(), Err(Error::Unsupported(_))));
    let reader = reader(&participant, &topic, Qos::default());
    assert!(matches!(reader.take_loan(), Err(Error::Unsupported(_))));
}

#[test]
fn a_lent_message_disposes_its_own_instance() {
    isolated!();
    let (writer, reader) = pair(&readings(true), keep_last(2));
    write(&writer, 7).unwrap();
    let instance = take(&reader).1.instance;
    let message = writer.loan().unwrap().message.as_ptr();
    // SAFETY: the loan is memory for one reading.
    unsafe { message.cast::<Reading>().write(Reading { value: 0.1, id: 7 }) };
    writer.write_loan(message, ChangeKind::Dispose.into()).unwrap();
    await_status(reader.endpoint(), Status::DataAvailable);
    assert_eq!(reader.take_any().unwrap().unwrap().info.instance, instance);
}
