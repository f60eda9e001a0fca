//! Two nodes: node 0 chooses the cases and prints, and node 1 follows its orders.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use borsh::{BorshDeserialize, BorshSerialize};

use super::ranks::{Order, Ranks, Report};
use crate::outcome::Outcome;
use crate::run::Run;
use crate::suite;

#[derive(BorshSerialize, BorshDeserialize)]
enum Message {
    Start(Order),
    End { has_passed: bool },
}

/// Node 1, as node 0 sees it.
pub struct Follower(TcpStream);

impl Follower {
    pub fn accept(run: &Run) -> Outcome<Self> {
        let listener = TcpListener::bind(meeting_place(run)?)?;
        listener.set_nonblocking(true)?;
        meet(|| Ok(listener.accept()?.0)).map(Self)
    }

    pub fn start(&mut self, order: Order) -> Outcome {
        send(&mut self.0, &Message::Start(order))
    }

    pub fn finish(&mut self) -> Outcome<Vec<Report>> {
        receive(&mut self.0)
    }

    pub fn dismiss(mut self, has_passed: bool) -> Outcome {
        send(&mut self.0, &Message::End { has_passed })
    }
}

/// Returns whether every case passed.
pub fn follow(run: &Run) -> Outcome<bool> {
    let place = meeting_place(run)?;
    let mut leader = meet(|| TcpStream::connect(place))?;
    loop {
        match receive(&mut leader)? {
            Message::Start(order) => {
                let case = suite::find(&order.case)?;
                send(&mut leader, &Ranks::start(run, &case, &order)?.finish()?)?;
            }
            Message::End { has_passed } => return Ok(has_passed),
        }
    }
}

fn meeting_place(run: &Run) -> Outcome<SocketAddr> {
    Ok((run.address.ok_or("two nodes need --address")?, run.port).into())
}

fn meet(attempt: impl Fn() -> io::Result<TcpStream>) -> Outcome<TcpStream> {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        match attempt() {
            Ok(stream) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
            Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(50)),
            Err(error) => return Err(format!("the other node did not come: {error}").into()),
        }
    }
}

fn send(stream: &mut TcpStream, message: &impl BorshSerialize) -> Outcome {
    Ok(stream.write_all(&borsh::to_vec(message)?)?)
}

fn receive<T: BorshDeserialize>(stream: &mut TcpStream) -> Outcome<T> {
    Ok(T::deserialize_reader(stream).map_err(|error| format!("lost the other node: {error}"))?)
}
