"""Requests and answers: the only source of the OpenAPI document."""
