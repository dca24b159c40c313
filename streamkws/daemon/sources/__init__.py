"""Live sources of audio: microphones, telephone lines, pipes and files."""
