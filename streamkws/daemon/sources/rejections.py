"""Names the kinds of bad input that sources report, with remedies for those that an operator can mend."""

REPORT_INTERVAL_S = 5.0  # in the log, for each listener and cause; the first report does not wait

NOT_ALLOWED = "sender not allowed"
TOO_MANY_CONNECTIONS = "too many connections"
NO_DESCRIPTORS = "out of file descriptors or memory"
TOO_MANY_SENDERS = "too many senders"
BAD_SIGNATURE = "bad signature"
NO_SIGNATURE = "no signature"
WRONG_CLOCK = "clock contradicts payload type"
ASTERISK_SLIN = "payload type of 44.1 kHz with a clock of 8 kHz"
WRONG_RATE = "audio comes at another rate than its frames say"
UNKNOWN_WAKE_WORD = "unknown wake word"

REMEDIES = {
    NOT_ALLOWED: 'if it is yours, add its address to "allow"',
    TOO_MANY_CONNECTIONS: 'raise "max_connections"',
    NO_DESCRIPTORS: "raise the hard limit of open files, as with LimitNOFILE in a unit",
    TOO_MANY_SENDERS: 'raise "max_senders"',
    BAD_SIGNATURE: 'if it is Twilio, check the auth token, and that "url" is the one in the TwiML',
    NO_SIGNATURE: "if it is Twilio, have the proxy pass on X-Twilio-Signature",
    WRONG_CLOCK: 'if it is a live call, name its real codec and rate under "payload_types"',
    ASTERISK_SLIN: "it is heard as Asterisk's slin from now on; to hear such calls from their start, "
    'set 10 and 11 to L16/8000 under "payload_types"',
    WRONG_RATE: "if it is a live call, have it send signed linear, as with c(slin) in Asterisk",
    UNKNOWN_WAKE_WORD: "choose one of this source's keywords in the voice assistant's settings",
}


class Malformed(Exception):
    """A peer broke its protocol. The message becomes a log line and a label, so it quotes no input."""
