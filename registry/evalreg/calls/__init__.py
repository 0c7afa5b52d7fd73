"""Calls that wait on a server: their limit, their queue, their retries and their threads."""
