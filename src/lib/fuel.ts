/**
 * Created once, since a loop that swallows errors may throw it again for every remaining item. It has no stack: to
 * give it one as the Worker starts, V8 would parse the whole module again.
 */
export const OUT_OF_FUEL: Error = Object.assign(Object.create(Error.prototype), { message: "out of fuel" });

/** Bounds work by counting it, since a Worker's clock stands still while code runs. */
export class Fuel {
  #left: number;

  constructor(units: number) {
    this.#left = units;
  }

  spend(units: number): void {
    this.#left -= units;
    if (this.#left < 0) throw OUT_OF_FUEL;
  }
}
