"""The `rtp` source takes any number of senders on one UDP port."""
