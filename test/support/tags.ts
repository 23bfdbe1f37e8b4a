// Tags, each with the text that Argo's controller gives for it in `workflowWith`.
const EXPRESSIONS = String.raw`
asInt(inputs.parameters.n) * 2 → 42
asFloat(inputs.parameters.n) / 2 → 10.5
asInt(inputs.parameters.n) > 3 ? "many" : "few" → many
inputs.parameters["a-b"] → say "hi" <&> é
inputs.parameters.absent ?? "none" → none
workflow.parameters.top + "!" → level!
[1, "a"] → [1,"a"]
toJson(split("a b", " ")) → ["a","b"]
jsonpath(inputs.parameters.json, "$.a[1].b") → 2
jsonpath(inputs.parameters.json, "$.a[*].b") → [1,2]
jsonpath(inputs.parameters.json, "$.a.length") → 2
sprig.trim(" a ") + sprig.trimAll("$", "$5$") + sprig.trimPrefix("-", "--x") + sprig.trimSuffix("z", "yz") → a5-xy
sprig.replace(" ", "-", "a b c") + sprig.repeat(2, "x") → a-b-cxx
sprig.join("+", sprig.splitList(",", "a,b")) + sprig.split(",", "c,d")._1 → a+bd
sprig.upper("a") + sprig.lower("B") + sprig.title("c d-e") + sprig.nospace(" f g") → AbC D-Efg
[sprig.contains("a", "cat"), sprig.hasPrefix("c", "cat"), sprig.hasSuffix("c", "cat")] → [true,true,false]
sprig.trunc(2, "hello") + sprig.trunc(-2, "hello") + sprig.substr(1, 3, "hello") → heloel
sprig.quote("a", 1) + sprig.squote("b") + sprig.cat("c", 2) + sprig.toString(3) → "a" "1"'b'c 23
len(sprig.indent(2, "a") + sprig.nindent(1, "b")) → 6
[sprig.regexMatch("^a+$", "aa"), sprig.regexFind("[0-9]+", "a12b3"), sprig.regexFindAll("[0-9]", "1a2b3", 2)] → [true,"12",["1","2"]]
sprig.regexReplaceAll("a(x*)b", "-ab-axxb-", "$1") + sprig.regexReplaceAllLiteral("x*", "axb", "$1") → --xx-$1a$1b$1
[sprig.base("/a/b.c"), sprig.dir("/a/b.c"), sprig.ext("a.tar.gz"), sprig.clean("a/../b//")] → ["b.c","/a",".gz","b"]
sprig.b64enc("é") + sprig.b64dec("aGk=") → w6k=hi
sprig.trunc(8, sprig.sha1sum("a")) + sprig.trunc(8, sprig.sha256sum("a")) → 86f7e437ca978112
sprig.toJson(sprig.fromJson(inputs.parameters.json).a[0]) → {"b":1}
len(sprig.toPrettyJson([1])) → 7
[sprig.int("7"), sprig.int("x"), sprig.int64(2.9), sprig.atoi("08"), sprig.float64("1.5")] → [7,0,2,8,1.5]
[sprig.add(1, "2", 3), sprig.add1(1), sprig.sub(1, 3), sprig.mul(2, 3), sprig.div(7, 2), sprig.mod(7, 4)] → [6,2,-2,6,3,3]
[sprig.max(1, 5), sprig.min(1, 5), sprig.floor(1.5), sprig.ceil("1.5"), sprig.round(1.256, 2), sprig.until(3)] → [5,1,1,2,1.26,[0,1,2]]
[sprig.default("d", ""), sprig.empty([]), sprig.coalesce("", 0, "c"), sprig.ternary(1, 2, false)] → ["d",true,"c",2]
sprig.concat(sprig.list(1), sprig.append([2], 3), sprig.prepend([5], 4), sprig.compact([0, 6])) → [1,2,3,4,5,6]
[sprig.first([1, 2]), sprig.last([1, 2]), sprig.rest([1, 2]), sprig.initial([1, 2]), sprig.has(2, [1, 2])] → [1,2,[2],[1],true]
sprig.sortAlpha(sprig.keys(sprig.dict("b", 1, "a", 2))) → ["a","b"]
[sprig.get(sprig.dict("a", 1), "b"), sprig.hasKey(sprig.dict("a", 1), "a"), sprig.dig("a", "b", "no", sprig.dict("a", sprig.dict("b", 2)))] → ["",true,2]
sprig.dateInZone("2006-01-02 15:04", sprig.dateModify("90m", date("2030-01-02T00:00:00Z")), "UTC") → 2030-01-02 01:30
sprig.date("Jan 2", sprig.toDate("2006-01-02", "2030-03-04")) + sprig.unixEpoch(date("1970-01-02T00:00:00Z")) → Mar 486400
[len(sprig.uuidv4()), len(sprig.randAlpha(2) + sprig.randNumeric(2) + sprig.randAlphaNum(2)), sprig.randInt(3, 4), sprig.now().Year() > 2000] → [36,6,3,true]
`;

const PARAMETERS = String.raw`[{"name":"n","value":"21","enum":["21"],"description":"d"},{"name":"a-b","default":"say \"hi\" \u003c\u0026\u003e é","value":"say \"hi\" \u003c\u0026\u003e é"},{"name":"json","value":"{\"a\":[{\"b\":1},{\"b\":2}]}"}]`;

export const TAGS = [
  ['{{inputs.parameters}}', PARAMETERS],
  ['{{workflow.parameters}}', '[{"name":"top","value":"level"}]'],
  ['{{workflow.parameters.json}}', '[{"name":"top","value":"level"}]'],
  ['{{ inputs.parameters.a-b }}', 'say "hi" <&> é'],
  ['{{retries}} {{workflow.mainEntrypoint}}', '0 all'],
  ['{{workflow.labels.team}} {{outputs.artifacts.out.path}}', 'ml /tmp/21'],
  ['{{ .Values.x }} {"a":{"b":1}}', '{{ .Values.x }} {"a":{"b":1}}'],
  ...EXPRESSIONS.trim()
    .split('\n')
    .map((line) => line.split(' → '))
    .map(([source, text]) => [`{{=${source}}}`, text]),
];

/** Its task `one` has these as its arguments. */
export function workflowWith(args, image) {
  const task = {
    name: 'one',
    template: 'step',
    arguments: {
      parameters: [
        { name: 'n', value: '{{item.n}}' },
        { name: 'json', value: '{{item.json}}' },
      ],
    },
    withItems: [{ n: 21, json: { a: [{ b: 1 }, { b: 2 }] } }],
  };
  const step = {
    name: 'step',
    inputs: {
      parameters: [
        { name: 'n', description: 'd', enum: ['21'] },
        { name: 'a-b', default: 'say "hi" <&> é' },
        { name: 'json' },
      ],
    },
    outputs: {
      artifacts: [
        {
          name: 'out',
          path: '/tmp/{{inputs.parameters.n}}',
          optional: true,
          http: { url: 'http://127.0.0.1/' },
        },
      ],
    },
    retryStrategy: { limit: 0 },
    container: { image, command: ['true'], args },
  };
  return {
    kind: 'Workflow',
    metadata: { labels: { team: 'ml' } },
    spec: {
      entrypoint: 'all',
      arguments: { parameters: [{ name: 'top', value: 'level' }] },
      templates: [{ name: 'all', dag: { tasks: [task] } }, step],
    },
  };
}
