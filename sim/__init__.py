"""Games, learning rules and the engine that runs them. Nothing here reads or writes results."""
