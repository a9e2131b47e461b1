"""The modules that stored pickles name, under the paths that they had. `hotcoco.__path__` includes this folder."""
