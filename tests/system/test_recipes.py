"""Each recipe of the manual prints what the manual shows."""

import re

from support import ROOT, TraceTestCase


class Recipes(TraceTestCase):
    def test_each_recipe_prints_documented_output(self):
        sections = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
        self.assertTrue(sections)
        for section in sections:
            with self.subTest(section.partition("\n")[0]):
                (session,) = re.findall(r"```console\n(.*?)```", section, re.DOTALL)
                script = "\n".join(re.findall(r"(?m)^[$>] (.*)", session))
                output = re.sub(r"(?m)^[$>] .*\n", "", session)
                result = self.run_documented_script(script)
                self.assertEqual((result.returncode, result.stderr, result.stdout), (0, "", output))
