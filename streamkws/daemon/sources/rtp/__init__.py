"""RTP: any number of senders on one UDP port."""
