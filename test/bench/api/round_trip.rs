//! The `ping` and `pong` roles on Petrel's Rust API: reliable 64-byte samples, wait and then take.
//! Options and events are those of the C++ program.

use petrel_dds::{DdsType, GroupConfig, Participant, ParticipantConfig, Qos, Status, Topic};
use std::error::Error;
use std::time::{Duration, Instant};

type Outcome<T> = Result<T, Box<dyn Error>>;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(DdsType, PartialEq)]
struct Bytes {
    data: Vec<u8>,
}

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let pings = arguments.get(1).is_some_and(|role| role == "ping");
    let milliseconds = arguments.iter().find_map(|word| word.strip_prefix("milliseconds="));
    let duration = Duration::from_millis(milliseconds.ok_or("no duration")?.parse()?);

    let participant = Participant::new(ParticipantConfig::default())?;
    let (output, input) = if pings { ("ping", "pong") } else { ("pong", "ping") };
    let (group, qos) = (GroupConfig::default, Qos::default);
    let writer = participant.publisher(group()).typed_writer(&Topic::of(output)?, qos())?;
    let reader = participant.subscriber(group()).typed_reader(&Topic::of(input)?, qos())?;
    let receive = |value: &mut Bytes, patience| -> Outcome<bool> {
        while reader.endpoint().condition().wait_for(Status::DataAvailable, Some(patience))? {
            if reader.take_into(value)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let (mut request, mut reply) = (Bytes { data: vec![0; 64] }, Bytes::default_value());
    if !pings {
        println!(r#"{{"event":"ready"}}"#);
        // The driver kills it; left alone, it ends when `PATIENCE` runs out.
        while receive(&mut request, PATIENCE)? {
            writer.write(&request)?;
        }
        return Ok(());
    }

    while !receive(&mut reply, Duration::from_millis(50))? {
        writer.write(&request)?;
    }
    let mut label = 0_u64;
    let mut run_for = |duration| -> Outcome<Vec<u128>> {
        let (begun, mut times) = (Instant::now(), Vec::new());
        while begun.elapsed() < duration {
            label += 1;
            request.data.chunks_mut(8).for_each(|word| word.copy_from_slice(&label.to_le_bytes()));
            let start = Instant::now();
            writer.write(&request)?;
            while reply != request {
                receive(&mut reply, PATIENCE)?.then_some(()).ok_or("no reply")?;
            }
            times.push(start.elapsed().as_nanos());
        }
        Ok(times)
    };
    run_for(duration / 5)?;
    println!(r#"{{"event":"start"}}"#);
    let times = run_for(duration)?;
    println!(r#"{{"event":"end"}}"#);
    std::io::stdin().read_line(&mut String::new())?;
    println!(r#"{{"event":"result","times":{times:?}}}"#);
    Ok(())
}
