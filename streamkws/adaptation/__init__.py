"""Learning the speaker and the room from what the spotter hears."""
