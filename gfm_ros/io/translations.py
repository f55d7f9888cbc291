"""The text of alerts and reports, in English or Chinese."""

from functools import cache

from gfm_ros.core.errors import ConfigError
from gfm_ros.io.resources import shipped_folder
from gfm_ros.io.yaml_files import read_yaml


class Translator:
    """Looks up phrases in one of the files in `config/translations`."""

    def __init__(self, language: str = "en") -> None:
        if language not in {"en", "zh"}:
            raise ConfigError(f"'{language}' is not a language: choose en or zh.")
        self.language = language
        self.phrases = _load_phrases(language)

    def __call__(self, key: str, **values: object) -> str:
        """Return the phrase with this key, with the values put into its placeholders."""
        return self.phrases[key].format(**values)

    def term(self, name: str) -> str:
        """Translate the name of a stage, crop or action. A name that has no translation is returned unchanged."""
        return self.phrases.get(f"term.{name}", name)


@cache
def _load_phrases(language: str) -> dict[str, str]:
    return dict(read_yaml(shipped_folder("config/translations") / f"{language}.yaml"))
