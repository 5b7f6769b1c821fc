//! Carries events from a connection to an `Exec`, and its messages back.

use std::time::Instant;

use tokio::sync::mpsc;

use super::{
    connection::Connection,
    exec::{Action, Exec},
    message::Event,
};
use crate::waiting::until;

/// So that output is passed on in portions, however far the reader of the socket is ahead.
const EVENTS_PER_ROUND: usize = 256;

pub struct Pump<'a> {
    pub exec: Exec,
    connection: &'a Connection,
    events: mpsc::UnboundedReceiver<Event>,
}

impl<'a> Pump<'a> {
    pub fn new(connection: &'a Connection, exec: Exec) -> Self {
        Self { exec, connection, events: connection.listen() }
    }

    /// Does the actions that are for the socket, and returns the next others. It can be dropped without loss.
    pub async fn advance(&mut self) -> Vec<Action> {
        loop {
            let mut actions = Vec::new();
            while let Some(action) = self.exec.poll_action() {
                match action {
                    Action::Send(message) => self.connection.send(message),
                    Action::HangUp => self.connection.hang_up(),
                    other => actions.push(other),
                }
            }
            if !actions.is_empty() {
                return actions;
            }
            let mut events = Vec::new();
            tokio::select! {
                count = self.events.recv_many(&mut events, EVENTS_PER_ROUND) => if count == 0 {
                    events.push(Event::Closed);
                },
                () = until(self.exec.poll_timeout()) => self.exec.handle_timeout(Instant::now()),
            }
            for event in events {
                self.exec.handle_event(event, Instant::now());
            }
        }
    }
}
