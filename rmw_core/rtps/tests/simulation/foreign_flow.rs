//! Bulk data for another vendor's reader, which echoes no marks.

use crate::world::*;
use petrel_rtps::*;
use std::sync::Arc;
use std::time::Duration;

const FRAME: usize = 1_000_000;
/// Bytes a second: what the camera makes, and what two links carry.
const ALL: u64 = 25 * FRAME as u64;
const SLOW: u64 = 2_500_000;
const FAST: u64 = 120_000_000;
/// A link's queue fills once before its rate is known.
const SETTLING_SECONDS: u32 = 5;

/// A camera at 25 Hz and a pose at 50 Hz, from node 0 to what it takes for Fast DDS.
struct Robot {
    world: World,
    camera: (Arc<Writer>, Arc<Reader>),
    pose: (Arc<Writer>, Arc<Reader>),
}

impl Robot {
    fn new(frames: Qos, weather: Weather) -> Self {
        let mut world = World::new(2, weather);
        world.network.lock().disguise = Some(VendorId::FAST_DDS);
        // Or its reader would take each pause for a stall, and ask for what is still on its way.
        world.network.lock().undeceived = Some(1);
        (0..2).for_each(|_| _ = world.add());
        let camera = world.connect(1, named("camera", frames.clone()), named("camera", frames));
        let poses = || named("pose", best_effort(keep_last(100)));
        let pose = world.connect(1, poses(), poses());
        assert_eq!(world.nodes[0].participants()[0].data.vendor, VendorId::FAST_DDS);
        Self { world, camera, pose }
    }

    /// Returns the bytes of whole frames in each second, and the greatest age of a pose.
    fn run(&mut self, seconds: u32) -> (u64, Duration) {
        let (frame, mut bytes, mut oldest) = (self.world.sample(0, FRAME), 0, 0);
        for tick in 0..50 * seconds {
            if tick % 2 == 0 {
                self.camera.0.write(&frame, WriteOptions::default()).unwrap();
            }
            self.world.write(&self.pose.0, tick, 100);
            self.world.run(ms(20));
            bytes += FRAME * take_all(&self.camera.1).len();
            while let Some(Sample { info, .. }) = self.pose.1.take() {
                oldest = oldest.max(info.reception_timestamp.0 - info.source_timestamp.0);
            }
        }
        (bytes as u64 / u64::from(seconds), Duration::from_nanos(oldest as u64))
    }
}

fn link(rate: u64, delay: u64) -> Weather {
    Weather { rate: Some(rate), delay: ms(delay), ..Weather::default() }
}

#[test]
fn whole_frames_fill_a_slow_link_and_a_small_topic_passes_between_them() {
    for frames in [keep_last(1), best_effort(keep_last(1))] {
        for (rate, delay) in [(SLOW, 1), (SLOW, 10), (5 * SLOW, 2)] {
            let mut robot = Robot::new(frames.clone(), link(rate, delay));
            robot.run(SETTLING_SECONDS);
            let (bytes, age) = robot.run(8);
            assert!(bytes >= rate * 7 / 10 && age < ms(200), "{bytes} of {rate}, {age:?}");
        }
    }
}

#[test]
fn the_pace_follows_a_link_that_gets_slower_then_longer_then_fast_again() {
    let mut robot = Robot::new(keep_last(1), link(FAST, 2));
    robot.run(1);
    for (rate, delay, least) in [(SLOW, 2, SLOW * 7 / 10), (SLOW, 80, SLOW / 2), (FAST, 2, ALL)] {
        robot.world.network.lock().weather = link(rate, delay);
        robot.run(SETTLING_SECONDS);
        let (bytes, age) = robot.run(5);
        assert!(bytes >= least && age < ms(200 + delay), "{bytes} of {rate}, {age:?}");
    }
}

#[test]
fn neither_distance_nor_random_loss_passes_for_a_slow_link() {
    for (weather, least) in
        [(link(FAST, 40), ALL), (Weather { loss: 0.1, ..link(FAST, 1) }, ALL * 2 / 3)]
    {
        let mut robot = Robot::new(keep_last(1), weather);
        robot.run(1);
        let (bytes, _) = robot.run(12);
        assert!(bytes >= least, "{bytes} at a loss of {}", weather.loss);
    }
}

#[test]
fn random_loss_does_not_keep_the_pace_of_a_link_that_was_slow() {
    let mut robot = Robot::new(keep_last(1), link(SLOW, 2));
    robot.run(SETTLING_SECONDS);
    robot.world.network.lock().weather = Weather { loss: 0.05, ..link(FAST, 1) };
    robot.run(SETTLING_SECONDS);
    let (bytes, _) = robot.run(5);
    assert!(bytes >= ALL * 2 / 3, "{bytes}");
}
