"""Gets live audio from microphones, telephone calls, voice assistants, pipes and files."""
