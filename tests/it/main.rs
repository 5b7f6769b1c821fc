//! Drives the real binary, against real sbt and against a stand-in for faults and for sbt 2.

mod support;
