from searoom.journal.loading import *  # noqa: F403
