// The package's exports as shapes, values and types alike, as the compiler sees them.
import { isParameterDeclaration, isTypeOnlyImportOrExportDeclaration, type Node } from "typescript/ast";
import { API, type Checker, type Signature, SymbolFlags, type Type, TypeFlags } from "typescript/sync";
import { objectOf, type Shape, type Surface } from "./compare.ts";

const PRIMITIVES = { string: TypeFlags.StringLike, number: TypeFlags.NumberLike, boolean: TypeFlags.BooleanLike };
const WRAPPERS = ["Promise", "AsyncGenerator"];
const isOurs = ({ path }: { path: string }): boolean => !path.includes("/node_modules/");

class Describer {
  readonly surface: Surface = {};
  readonly #checker: Checker;
  readonly #names = new Map<number, string>();

  constructor(checker: Checker) {
    this.#checker = checker;
  }

  /** A type of ours with a name is described once. Another package's is only named. */
  shapeOf(type: Type): Shape {
    const symbol = type.getAliasSymbol() ?? type.getSymbol();
    const isNamed = symbol && symbol.flags & (SymbolFlags.TypeAlias | SymbolFlags.Interface | SymbolFlags.Class);
    if (!symbol || !isNamed || this.#checker.isArrayType(type)) return this.#structureOf(type);
    if (!symbol.declarations.some(isOurs)) {
      if (type.getAliasSymbol()) return this.#structureOf(type);
      const [first] =
        WRAPPERS.includes(symbol.name) && type.isTypeReference() ? this.#checker.getTypeArguments(type) : [];
      return { type: symbol.name, ...(first && { items: this.shapeOf(first) }) };
    }
    if (!this.#names.has(type.id)) {
      let name = `#ts:${symbol.name}`;
      while (name in this.surface) name += "'";
      this.#names.set(type.id, name);
      this.surface[name] = {};
      this.surface[name] = this.#structureOf(type);
    }
    return { $ref: this.#names.get(type.id) };
  }

  #callOf(signature: Signature): Shape {
    const takes = signature.getParameters().map((parameter, index): [string, Shape, boolean] => {
      const node = parameter.valueDeclaration?.resolve();
      const isOptional = node && isParameterDeclaration(node) && this.#checker.isOptionalParameter(node);
      const type = this.#checker.getTypeOfSymbol(parameter);
      return [String(index), this.shapeOf(type), !isOptional];
    });
    return { takes: objectOf(takes), gives: this.shapeOf(this.#checker.getReturnTypeOfSignature(signature)) };
  }

  #structureOf(type: Type): Shape {
    const checker = this.#checker;
    if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
    if (type.flags & TypeFlags.Instantiable && !type.isTemplateLiteralType()) return { type: "generic" };
    if (type.isLiteralType()) return { type: typeof type.value, const: type.value };
    const primitive = Object.entries(PRIMITIVES).find(([, flags]) => type.flags & flags);
    if (primitive) return { type: primitive[0] };
    if (type.isUnionType()) return { anyOf: type.getTypes().map((each) => this.shapeOf(each)) };
    if (type.isIntrinsicType()) return { type: checker.typeToString(type) };
    if (type.isTypeReference() && checker.isArrayType(type))
      return { type: "array", items: this.shapeOf(checker.getTypeArguments(type)[0] as Type) };

    // What a class inherits from Error is not ours to promise.
    const isClass = Boolean((type.getSymbol()?.flags ?? 0) & SymbolFlags.Class);
    const fields = type
      .getProperties()
      .filter(({ declarations }) => !isClass || declarations.some(isOurs))
      .filter(({ name }) => !/^(?:#|__)/.test(name))
      .map((field): [string, Shape, boolean] => [
        field.name,
        this.shapeOf(checker.getTypeOfSymbol(field)),
        !(field.flags & SymbolFlags.Optional),
      ]);
    const [signature] = [...type.getCallSignatures(), ...type.getConstructSignatures()];
    const rest = type.getStringIndexType();
    return {
      ...(signature && fields.length === 0 ? { type: "object" } : objectOf(fields)),
      ...(signature && this.#callOf(signature)),
      ...(rest && { additionalProperties: this.shapeOf(rest) }),
    };
  }
}

/** One surface for each package, which is given as the source file of each entry point. */
export function exportShapes(tsconfig: string, packages: Record<string, string>[]): Surface[] {
  const api = new API();
  try {
    const [project] = api.createSnapshot({ openProjects: [tsconfig] }).getProjects();
    if (!project) throw new Error(`${tsconfig} did not load`);
    return packages.map((entries) => describeExports(project.checker, entries));
  } finally {
    api.close();
  }
}

/** The type `Env` is also described as the settings. */
function describeExports(checker: Checker, entries: Record<string, string>): Surface {
  const describer = new Describer(checker);
  const exported = Object.entries(entries).flatMap(([entry, file]) => {
    const module = checker.getSymbolOfSourceFile(file);
    if (!module) throw new Error(`${file} is not a module of the project`);
    return checker.getExportsOfModule(module).map((each) => ({
      label: `${each.name} from ${entry}`,
      isTypeOnly: each.declarations.some((handle) => isTypeOnlyImportOrExportDeclaration(handle.resolve() as Node)),
      symbol: each.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(each) : each,
    }));
  });
  const { surface } = describer;
  const { values = [], types = [] } = Object.groupBy(exported, ({ symbol, isTypeOnly }) =>
    symbol.flags & SymbolFlags.Value && !isTypeOnly ? "values" : "types",
  );
  for (const { label, symbol } of values)
    surface[`export ${label}`] = describer.shapeOf(checker.getTypeOfSymbol(symbol));
  for (const { label, symbol } of types) {
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    if (symbol.name === "Env") surface.settings = { type: "settings", takes: describer.shapeOf(type) };
    // Where a value takes or gives the type, it is compared there, as an input or as an output.
    surface[`export type ${label}`] = `#ts:${symbol.name}` in surface ? {} : describer.shapeOf(type);
  }
  return surface;
}
