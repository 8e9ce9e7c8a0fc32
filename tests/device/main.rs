//! The tests that run on devices: one file a topic, each run on every device that `FALX_DEVICE` admits.

mod buffers;
