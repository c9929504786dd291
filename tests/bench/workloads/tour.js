// Runs much of the interpreter, and the same way each time.
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
var out = [fib(12), 7 / 2, 7.5 % 2, 5 & 3 | 8 ^ 1, 1 << 4 >> 1 >>> 1, ~5, 0x1f, 1.5e-7, typeof out];

var words = "the quick brown fox jumps over the lazy dog".split(/\s+/), seen = {};
words.forEach(function (word) { seen[word] = (seen[word] || 0) + 1; });
words.sort(function (a, b) { return a < b ? 1 : a > b ? -1 : 0; }).splice(1, 2, "new");
out.push(words.map(function (w) { return w.toUpperCase().slice(1); }).reverse().join("-"));
out.push(words.filter(function (w) { return w.indexOf("o") >= 0; }).concat([1, [2]]).length);
out.push(words.reduce(function (sum, w) { return sum + w.charCodeAt(0); }, 0), words.shift());
for (var key in seen) if (seen.hasOwnProperty(key) && seen[key] === 1) delete seen[key];
out.push("key = v\u00e4lue; other=12".replace(/(\w+)\s*=\s*([^;]{1,9}|\d+?)/gi, "$2:$1").trim());
out.push(/^(?:a|b)*(?=c)[c-f]\b/.exec("ababc d"), "a1b22".match(/\d+/g), "abc".substring(2, 1));
out.push((3.14159).toFixed(2), (255).toString(16), parseInt("42px", 10), parseFloat("2.5e3"));
out.push(Math.max(1, Math.floor(2.5), Math.pow(2, 0.5)), encodeURIComponent("a b/\u20ac"));
out.push(JSON.stringify(JSON.parse('{"a":[1,2.5,{"b":null}],"c":"x\\n","d":true}'), null, 2));
out.push(new Date(Date.UTC(2020, 1, 29, 12)).toISOString(), Date.parse("2001-02-03T04:05:06Z"));

function Shape(side) { this.side = side; }
Shape.prototype = { get area() { return this.side * this.side; }, valueOf: function () { return 1; } };
var shape = Object.create(new Shape(3), { name: { value: "square", enumerable: true } });
out.push(shape.area + shape, shape instanceof Shape, "name" in shape, Object.keys(Object.freeze(shape)));
out.push(function () { return arguments.length + this.side; }.bind(shape, 1).apply(null, [2, 3]));

outer: for (var i = 0; i < 12; ++i) {
	switch (i % 4) {
	case 0: continue outer;
	case 1: out.push(i == "1", null == undefined, !i, -i); break;
	default: do { out[0]--; } while (out[0] % 3);
	}
	try {
		if (i === 3) null.field;
		if (i === 5) eval("var = 1");
		if (i === 6) throw new RangeError("out of range");
		if (i > 9) break;
	} catch (error) {
		out.push(String(error));
	} finally {
		with (seen) out.push(the);
	}
}
for (i = 0; i < 3000; i += 1) seen["k" + i % 50] = { list: [i, String(i)] };
gc();
print(out.join().length);
