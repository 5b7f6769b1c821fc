//! Carries events from a connection to an `Exec`, and its messages back.

use std::time::Instant;

use tokio::sync::mpsc;

use super::{
    connection::Connection,
    exec::{Action, Exec},
    message::Event,
};
use crate::waiting::until;

pub struct Pump {
    pub exec: Exec,
    events: mpsc::UnboundedReceiver<Vec<Event>>,
}

impl Pump {
    pub fn new(connection: &Connection, exec: Exec) -> Self {
        Self { exec, events: connection.listen() }
    }

    /// Does the actions that are for the socket, and returns the next others. It can be dropped without loss.
    pub async fn advance(&mut self, connection: &Connection) -> Vec<Action> {
        loop {
            let mut actions = Vec::new();
            while let Some(action) = self.exec.poll_action() {
                match action {
                    Action::Send(message) => connection.send(message),
                    Action::HangUp => connection.hang_up(),
                    other => actions.push(other),
                }
            }
            if !actions.is_empty() {
                return actions;
            }
            tokio::select! {
                batch = self.events.recv() => {
                    for event in batch.unwrap_or(vec![Event::Closed]) {
                        self.exec.handle_event(event, Instant::now());
                    }
                }
                () = until(self.exec.poll_timeout()) => self.exec.handle_timeout(Instant::now()),
            }
        }
    }
}
