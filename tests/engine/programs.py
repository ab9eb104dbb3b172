"""Random NumPy programs, written as source so that a failing one can be read and run."""

import numpy as np
from scipy import special

from probkit import engine

#: Extents on both sides of the limits for unrolling, and for keeping arrays in registers.
SHAPES = [(), (), (1,), (3,), (3,), (9,), (9,), (20,), (3, 3), (3, 9), (9, 3), (9, 9), (2, 3, 9)]
INPUT = 20


def _counting(shape, seed):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape) + 11 * seed + 5


def data(shape, seed):
    return np.sin(_counting(shape, seed) ** 2)


def picks(below, shape, seed):
    return _counting(shape, seed) ** 3 % 1009 % below


def index(x, below):
    """An index that differs between lanes. The offset keeps tied values off its steps."""
    return np.floor(abs(np.sum(x) * 7.31 + 0.377)).astype(int) % below


def put(x, where, value, add=False):
    x = x + 0.0
    x[where] = x[where] + value if add else value
    return x


def scatter(x, where, value):
    x = x + 0.0
    np.add.at(x, where, value)
    return x


class Writer:
    """Writes a function ``program(x)``, taking each decision from ``choose(options)``."""

    def __init__(self, choose, smooth):
        self.choose, self.smooth = choose, smooth
        self.lines, self.depth, self.names = ["def program(x):"], 1, 0
        self.values = [("x", (INPUT,))]

    def write(self, statements):
        self.block(statements)
        results = [name for name, _ in self.values[1:] if self.choose([0, 0, 1])]
        results = ", ".join(f"np.ravel({name})" for name in [*results, self.values[-1][0]])
        self.line(f"return np.concatenate([{results}])")
        return "\n".join(self.lines)

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def seed(self):
        return self.choose(range(5))

    def define(self, expression, shape):
        self.values.append((name := self.name(), shape))
        self.line(f"{name} = {expression}")

    def recent(self, values):
        return self.choose(values[::-1][:3] + values[::-1])

    def fit(self, shape):
        """Return an expression of this shape, made from an earlier value."""
        same = [value for value in self.values if value[1] == shape]
        name, own = self.recent(same if same and self.choose([1, 1, 0]) else self.values)
        size, wanted = int(np.prod(own)), int(np.prod(shape))
        if own == shape:
            turned = [f"{name}.T"] if shape == shape[::-1] else []
            views = [f"{name}[::-1]", f"np.roll({name}, 1, -1)", *turned] if shape else []
            return self.choose([name] * 3 + views)
        if own == shape[::-1]:
            return f"{name}.T"
        if own[1:] == shape:
            return self.choose([f"{name}[-1]", f"{name}.mean(0)", f"{name}.max(0)"])
        if own[:-1] == shape:
            return self.choose([f"{name}[..., 0]", f"{name}.mean(-1)", f"{name}.min(-1)"])
        if shape[len(shape) - len(own) :] == own:
            return f"np.broadcast_to({name}, {shape})"
        if shape[:-1] == own:
            return f"np.broadcast_to({name}[..., None], {shape})"
        if size >= wanted and self.choose([0, 1]):
            return f"np.ravel({name})[{size - wanted}:].reshape({shape})"
        return f"np.ravel({name})[picks({size}, {shape}, {self.seed()})]"

    def condition(self):
        return f"index({self.fit(())}, {self.choose([2, 3])}) == 0"

    def block(self, statements):
        for _ in range(statements):
            kinds = [self.pointwise] * 3 + [self.reduce, self.gather, self.update, self.update]
            if self.depth < 3:
                kinds += [self.scan, self.branch] + [self.loop] * 2 * (not self.smooth)
            self.choose(kinds)()

    def shape(self):
        return self.choose([self.recent(self.values)[1], self.choose(SHAPES)])

    def pointwise(self, shape=None):
        shape = self.shape() if shape is None else shape
        a, b = self.fit(shape), self.fit(shape[self.choose([0, 0, 1, 3]) :])
        forms = [
            f"0.6 * {a} - 0.3 * {b}",
            f"{a} * np.cos({b})",
            f"np.tanh({a} + data({shape}, {self.seed()}))",
            f"special.expit({a}) / (1 + {b} ** 2)",
            f"np.where({a} > 0.123, np.sqrt({a} + 1), {b})",
            f"{a} - np.mean({a})",
        ]
        self.define(self.choose(forms), shape)

    def reduce(self):
        shape = self.choose(SHAPES[3:])
        a, axis = self.fit(shape), self.choose(range(len(shape)))
        rest = shape[:axis] + shape[axis + 1 :]
        forms = [
            (f"np.mean({a}, {axis})", rest),
            (f"{a} - np.max({a}, {axis}, keepdims=True)", shape),
            (f"np.cumsum({a}, {axis}) / 3", shape),
            (f"engine.logsumexp({a}, {axis})", rest),
            (f"np.sin({a} @ {self.fit((shape[-1], 3))})", (*shape[:-1], 3)),
            (f"np.sin({a} @ data({shape[-1]}, {self.seed()}))", shape[:-1]),
            (f"np.concatenate([{a}[1:], {self.fit(shape)}[:1]])", shape),
        ]
        self.define(*self.choose(forms))

    def place(self, shape):
        n, rest = shape[0], shape[1:]
        places = [
            (str(n - 1), rest),
            (f"index({self.fit(())}, {n})", rest),
            (f"np.s_[..., index({self.fit(())}, {shape[-1]})]", shape[:-1]),
            ("np.s_[::-1]", shape),
            ("np.s_[::2]", ((n + 1) // 2, *rest)),
            (f"(np.arange({n}) + index({self.fit(())}, {n})) % {n}", shape),
        ]
        return self.choose(places)

    def gather(self):
        shape = self.choose(SHAPES[2:])
        where, part = self.place(shape)
        self.define(f"{self.fit(shape)}[{where}]", part)

    def update(self, base=None):
        shape = base[1] if base else self.shape() or (9,)
        a, (where, part) = base[0] if base else self.fit(shape), self.place(shape)
        forms = [
            f"put({a}, {where}, {self.fit(part)})",
            f"put({a}, {where}, {self.fit(part)}, add=True)",
            f"scatter({a}, picks({shape[0]}, 9, {self.seed()}), {self.fit((9, *shape[1:]))} / 3)",
        ]
        self.define(self.choose(forms), shape)

    def body(self, header, carries, extra=()):
        """Write a function's statements, and return expressions for its next carries."""
        self.line(header)
        self.depth += 1
        self.values += [*extra, *carries]
        self.line(f"{''.join(f'{name}, ' for name, _ in carries)}= carry")
        self.block(self.choose([0, 1, 2, 3]))
        results = []
        for carry in carries:
            if carry[1] and self.choose([0, 1]):
                self.update(carry)
                results.append(self.values[-1][0])
            else:
                results.append(self.fit(carry[1]))
        return f"({', '.join(results)},)"

    def nested(self, write):
        """Call ``write(function, carries, init)``, and bring its results into scope."""
        shapes = [self.shape() for _ in range(self.choose([1, 2, 3]))]
        shapes[-1] = self.choose(shapes)
        init = f"({', '.join(f'{self.fit(shape)} + 0 * x[0]' for shape in shapes)},)"
        before, function = list(self.values), self.name()
        call, more = write(function, [(self.name(), shape) for shape in shapes], init)
        self.depth -= 1
        results = [(self.name(), shape) for shape in shapes]
        self.values = before + results + more
        target = f"({''.join(f'{name}, ' for name, _ in results)})"
        self.line(f"{target}{''.join(f', {name}' for name, _ in more)} = {call}")

    def scan(self):
        def write(function, carries, init):
            shape, row = self.choose([(2,), (3,), (9,), (3, 9), (9, 3)]), self.name()
            rows = self.fit(shape)
            result = self.body(f"def {function}(carry, {row}):", carries, [(row, shape[1:])])
            y = self.choose(SHAPES[:7])
            self.line(f"return {result}, {self.fit(y)}")
            call = f"engine.scan({function}, {init}, {rows}, reverse={self.choose([False, True])})"
            return call, [(self.name(), (shape[0], *y))]

        self.nested(write)

    def loop(self):
        def write(function, carries, init):
            trips = self.choose([f"index({self.fit(())}, 4)", f"index({self.fit(())}, 4)", "3"])
            result = self.body(f"def {function}(i, carry):", carries)
            self.line(f"return i + 1, {result}")
            early = self.choose(["", " & (index(s[1][0], 5) > 0)"])
            cond = f"lambda s: (s[0] < {trips}){early}"
            return f"engine.while_loop({cond}, lambda s: {function}(*s), (0, {init}))[1]", []

        self.nested(write)

    def branch(self):
        def write(function, carries, init):
            condition = self.condition()
            self.line(f"return {self.body(f'def {function}(carry):', carries)}")
            forms = [f"{function}({init}) if {condition} else {init}"]
            forms += [f"engine.when({condition}, {function}, {init})"] * 2 * (not self.smooth)
            return self.choose(forms), []

        self.nested(write)


def load(source):
    """Return the function that some source defines."""
    helpers = {f.__name__: f for f in (data, picks, index, put, scatter)}
    space = {"np": np, "special": special, "engine": engine, "__name__": __name__, **helpers}
    exec(source, space)
    return space["program"]
