# Each is an assertion, an output that passes it in promptfoo, and one that fails it there.
plain:
  - [{type: equals, value: Yes}, "Yes", "yes"]
  - [{type: equals, value: 42}, "42", "42.0"]
  - [{type: equals, value: {a: [1]}}, '{ "a": [1] }', '{"a": [1], "b": 2}']
  - [{type: not-equals, value: a.c}, "a.cd", "a.c"]
  - [{type: contains, value: "{{city}}"}, "in Paris", "in paris"]
  - [{type: icontains, value: "{{ city | upper }}"}, "in paris", "in Rome"]
  - [{type: not-icontains, value: sorry}, "fine", "SORRY"]
  - [{type: contains-any, value: 'a b, "c, d"'}, "c, d", "c d"]
  - [{type: contains-all, value: [a, 7]}, "7 a", "a"]
  - [{type: not-contains-any, value: [x, y]}, "a", "a y"]
  - [{type: not-icontains-all, value: [x., y]}, "xx y", "Y\nX."]
  - [{type: regex, value: '^\d+$'}, "12", "12\nx"]
  - [{type: not-regex, value: '^b|(c)\1'}, "a\nbc", "a\ncc"]
  - [{type: starts-with, value: (a)}, "(a) b", "b (a)"]
  - [{type: not-starts-with, value: As}, "x\nAs", "As an AI"]
  - [{type: is-json}, "[1]", "```json\n[1]\n```"]
  - [{type: is-json, value: {items: [{type: string}]}}, '["a", 1]', '[1, "a"]']
  - [{type: contains-json, value: {required: [a]}}, 'So: {"a": 1}.', 'So: {"b": 1}.']
  - [{type: assert-set, assert: [{type: contains, value: a}, {type: contains, value: b}]}, ab, a]
python:
  - [{type: python, value: "context['vars']['city'] in output"}, "Paris", "Rome"]
  - [{type: python, value: "len(output) - 3"}, "longer", "abc"]
  - [{type: python, value: "len(output) / 10", threshold: 0.5}, "12345", "1234"]
  - [{type: python, value: "data = json.loads(output)\nreturn data['ok']\n"}, '{"ok": true}', "oops"]
  - [{type: python, value: "file://checks/words.py:has_word", config: {word: x}}, "a x", "ax"]
node:
  - [{type: javascript, value: "output.includes(context.vars.city)"}, "Paris", "Rome"]
  - [{type: javascript, value: "const s = ';'; output.length - 3"}, "longer", "abc"]
  - [{type: not-javascript, value: "output.length / 10", threshold: 0.5}, "1234", "12345"]
  - [{type: javascript, value: "const {ok} = JSON.parse(output);\nreturn {pass: ok, score: 9, reason: ''}"}, '{"ok": true}', "oops"]
  - [{type: javascript, value: "file://checks/short.js"}, "abc", "abcd"]
  - [{type: icontains-any, value: [B], transform: "JSON.parse(output).tags"}, '{"tags": ["b"]}', '{"tags": [], "b": 1}']
  - [{type: levenshtein, value: kitten, threshold: 2}, "sittin", "sitting"]
  - [{type: word-count, value: {min: 2, max: 3}}, "a  b", "a b c d"]
  - [{type: not-is-json}, "{", "{}"]
  - [{type: assert-set, threshold: 0.7, assert: [{type: contains, value: a, weight: 3}, {type: contains, value: b}]}, a, b]
files:
  checks/words.py: |
    from splitting import words
    def has_word(output, context):
        return {"pass": context["config"]["word"] in words(output), "score": 1, "reason": "looked"}
  checks/splitting.py: |
    words = str.split
  checks/short.js: |
    const { most } = require('./most');
    module.exports = async (output) => output.length <= most;
  checks/most.js: |
    exports.most = 3;
