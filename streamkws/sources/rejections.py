"""The causes for `Intake.rejected` that may be the operator's to mend, and how."""

REPORT_INTERVAL_S = 5.0  # in the log, for each listener and cause; the first report does not wait

NOT_ALLOWED = "sender not allowed"
TOO_MANY_CONNECTIONS = "too many connections"
NO_DESCRIPTORS = "out of file descriptors or memory"
TOO_MANY_SENDERS = "too many senders"
BAD_SIGNATURE = "bad signature"
NO_SIGNATURE = "no signature"
UNKNOWN_WAKE_WORD = "unknown wake word"

REMEDIES = {
    NOT_ALLOWED: 'if it is yours, add its address to "allow"',
    TOO_MANY_CONNECTIONS: 'raise "max_connections"',
    NO_DESCRIPTORS: "raise the hard limit of open files, as with LimitNOFILE in a unit",
    TOO_MANY_SENDERS: 'raise "max_senders"',
    BAD_SIGNATURE: 'if it is Twilio, check the auth token, and that "url" is the one in the TwiML',
    NO_SIGNATURE: "if it is Twilio, have the proxy pass on X-Twilio-Signature",
    UNKNOWN_WAKE_WORD: "choose one of this source's keywords in the voice assistant's settings",
}
