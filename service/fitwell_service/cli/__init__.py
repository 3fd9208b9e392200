"""The `fitwell` command. Each subcommand imports what it needs when it runs, so that `--help` answers at once."""

from collections.abc import Sequence

from fitwell_service.cli.arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    from fitwell_service.server import serve

    serve(arguments.host, arguments.port, arguments.workers)
    return 0
