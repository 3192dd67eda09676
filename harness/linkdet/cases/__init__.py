"""Cases: reading `test.toml`, finding them, and compiling their inputs."""
