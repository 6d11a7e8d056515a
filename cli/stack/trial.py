"""Runs `transformers serve` with the arguments given, but without a log line for each request."""

import logging

if __name__ == "__main__":
    from transformers.cli.transformers import app

    # Its own --log-level does not reach the web server inside it.
    logging.disable(logging.INFO)
    app()
