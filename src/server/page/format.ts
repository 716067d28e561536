// Numbers and times as the page shows them.
export function dollars(amount: number): string {
  const digits = amount === 0 || amount >= 0.1 ? 2 : 4;
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  return `$${amount.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}
