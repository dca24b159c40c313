"""Why a stream ends: the reasons that sources give to `LiveStream.close`."""

FINISHED = "finished"  # the sender said so, or its audio came to an end
DISCONNECTED = "disconnected"  # the connection closed without a word
IDLE = "idle"  # nothing came for too long
MALFORMED = "malformed"  # the sender broke the protocol or a limit
FORMAT_CHANGED = "format changed"  # a new stream follows, at the new rate
REFUSED = "refused"  # the daemon had no room for another stream of the same call
LOST = "lost"  # the device failed
STOPPED = "stopped"  # the daemon is stopping, or a reload removed the source
