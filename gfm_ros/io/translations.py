"""What growers read, in English or Chinese."""

from functools import cache

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.resources import shipped_folder
from gfm_ros.io.yaml_files import read_yaml


class Translator:
    def __init__(self, language: str = "en") -> None:
        if language not in {"en", "zh"}:
            raise ConfigError(f"'{language}' is not a language: choose en or zh.")
        self.language, self.phrases = language, _phrases(language)

    def __call__(self, key: str, **values: object) -> str:
        return self.phrases[key].format(**values)

    def term(self, name: str) -> str:
        """A stage, crop or action, as it is if no translation ships."""
        return self.phrases.get(f"term.{name}", name)


@cache
def _phrases(language: str) -> dict[str, str]:
    return dict(read_yaml(shipped_folder("config/translations") / f"{language}.yaml"))
