"""Write openapi.json from the routes and schemas: `make openapi`."""

import json
from pathlib import Path

from fitwell_service.app import create_app
from fitwell_service.settings import Settings

document = json.dumps(create_app(Settings()).openapi(), indent=2, ensure_ascii=False)
Path(__file__).with_name("openapi.json").write_text(document + "\n", encoding="utf-8")
