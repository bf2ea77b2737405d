"""The same models in other tools, each written as a capable user of that tool would."""
