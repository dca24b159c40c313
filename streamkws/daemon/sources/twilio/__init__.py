"""The `twilio` source takes Media Streams: one WebSocket a call, and a stream for each of its tracks."""
