pytest_plugins = ["tests.support.fixtures", "tests.support.commands", "tests.support.browser", "tests.support.console"]
