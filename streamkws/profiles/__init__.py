"""Keeps named profiles on disk, each with what has been learned of one speaker."""

from streamkws.profiles.archive import Contents
from streamkws.profiles.files import InUse
from streamkws.profiles.stored import StoredProfile, open_profile, read_profile

__all__ = ["Contents", "InUse", "StoredProfile", "open_profile", "read_profile"]
