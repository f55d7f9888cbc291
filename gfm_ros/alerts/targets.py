"""The chat services and other places that a site file says to notify."""

import logging
from hashlib import sha256

from gfm_ros.core.errors import ConfigError
from gfm_ros.core.site import Site

_KEY_DIGITS = 16
"""Hexadecimal digits of a URL's hash that name its queue: far more than a few targets need to differ."""


class Target:
    """One Apprise URL. The URL is a secret, so it is known by a hash.

    Raises:
        ValueError: Apprise does not know the URL.
    """

    def __init__(self, url: str) -> None:
        import apprise  # Slow to import, and most seasons have no target.

        logging.getLogger("apprise").disabled = True  # Its messages can quote a URL.
        self.key = sha256(url.encode()).hexdigest()[:_KEY_DIGITS]
        self._client = apprise.Apprise()
        if not self._client.add(url):
            raise ValueError("not an Apprise URL")

    def send(self, title: str, body: str) -> bool:
        """Send a message as plain text, and say whether the service took it."""
        return bool(self._client.notify(body, title, body_format="text"))


def targets_of(site: Site) -> dict[str, Target]:
    """Return a site's targets by key.

    Raises:
        ConfigError: One is not a URL that Apprise knows. The message does not quote it.
    """
    targets = {}
    for number, url in enumerate(site.notify, 1):
        try:
            target = Target(url.get_secret_value())
        except ValueError:
            raise ConfigError(
                f"Entry {number} under 'notify' in the site file is not a URL that Apprise knows."
            ) from None
        targets[target.key] = target
    return targets
